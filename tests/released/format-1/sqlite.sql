BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE alerts (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	uuid TEXT NOT NULL, 
	check_id INTEGER NOT NULL, 
	notice JSON NOT NULL, 
	created_at DOUBLE NOT NULL, 
	CONSTRAINT fk_alerts_check_id FOREIGN KEY(check_id) REFERENCES checks (id) ON DELETE CASCADE
);
INSERT INTO "alerts" VALUES(1,'7ff30f28-214b-479d-9760-aed72163f84c',2,'{"kind": "regression", "gist": "3 regressions, 2 slowdowns", "title": "3 regressions, 2 slowdowns: acme/rt at C on main", "check": 2, "project": "acme/rt", "commit": "C", "branch": "main", "pull_request": null, "conclusion": "failure", "url": "/checks/2", "sections": [{"name": "regressions", "title": "Regressions", "entries": [{"headline": "1 now crash on `toy`: `Neg`", "remarks": ["Cases: `neg`", "Blame: the commit.", "First bad commit: `B`; last good: `A`", "Confirmed by 10 more attempts."], "message": "while running: the process was killed by SIGABRT (Aborted)", "cases": ["neg"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "B", "url": "/diff?base=4&head=6", "reproduce": "opverdict run ops -e toy --wheel toy_build-2.0-py3-none-any.whl -n neg"}, {"headline": "1 now wrong on `toy`: `Abs`", "remarks": ["Cases: `abs`", "Blame: the commit.", "First bad commit: `B`; last good: `A`", "Confirmed by 10 more attempts."], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 2.5, expected 1.5 (off by 1, allowed 0.0015)", "cases": ["abs"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "B", "url": "/diff?base=4&head=6", "reproduce": "opverdict run ops -e toy --wheel toy_build-2.0-py3-none-any.whl -n abs"}, {"headline": "1 now wrong on `toy`: `Floor`", "remarks": ["Cases: `floor`", "Blame: the commit.", "First bad commit: `B`; last good: `A`", "Confirmed by 10 more attempts."], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got -1.0, expected -2.0 (off by 1, allowed 0.002)", "cases": ["floor"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "B", "url": "/diff?base=4&head=6", "reproduce": "opverdict run ops -e toy --wheel toy_build-2.0-py3-none-any.whl -n floor"}], "omitted": 0}, {"name": "slowdowns", "title": "Slowdowns", "entries": [{"headline": "1 now 1,304% slower on `toy`: `Tan`", "remarks": ["Case `tan`: 2.14 \u2192 30.1 ms, ratio 14.04 (13.64 to 14.46)", "Compared with `A`.", "Confirmed by timing the two builds in turns."], "message": "", "cases": ["tan"], "case_count": 1, "backends": ["toy"], "blame": null, "first_bad": null, "url": "/diff?base=5&head=7", "reproduce": "opverdict bench timed -e toy -e toy --base-wheel toy_build-1.0-py3-none-any.whl --wheel toy_build-2.0-py3-none-any.whl -n tan"}, {"headline": "1 now 1,290% slower on `toy`: `Sin`", "remarks": ["Case `sin`: 2.17 \u2192 30.2 ms, ratio 13.90 (13.45 to 14.37)", "Compared with `A`.", "Confirmed by timing the two builds in turns."], "message": "", "cases": ["sin"], "case_count": 1, "backends": ["toy"], "blame": null, "first_bad": null, "url": "/diff?base=5&head=7", "reproduce": "opverdict bench timed -e toy -e toy --base-wheel toy_build-1.0-py3-none-any.whl --wheel toy_build-2.0-py3-none-any.whl -n sin"}], "omitted": 0}], "notes": ["Also, 1 flaky case: `ceil`"]}',1.79856638547414493557e+09);
INSERT INTO "alerts" VALUES(2,'77822204-3d5f-4db7-9ac2-3552b30d32f7',3,'{"kind": "recovery", "gist": "1 recovered case", "title": "1 recovered case: acme/rt at D on main", "check": 3, "project": "acme/rt", "commit": "D", "branch": "main", "pull_request": null, "conclusion": "success", "url": "/checks/3", "sections": [{"name": "recovered", "title": "Recovered", "entries": [{"headline": "1 now pass on `toy`: `Floor`", "remarks": ["Cases: `floor`", "Failing since `B`."], "message": "", "cases": ["floor"], "case_count": 1, "backends": ["toy"], "blame": null, "first_bad": "B", "url": "/diff?base=6&head=11", "reproduce": null}], "omitted": 0}], "notes": []}',1.79856639868835306173e+09);
INSERT INTO "alerts" VALUES(3,'9e18e3dd-4efe-4f82-b35a-f7de0e0de370',4,'{"kind": "regression", "gist": "1 regression", "title": "1 regression: acme/rt at P on pull request 7", "check": 4, "project": "acme/rt", "commit": "P", "branch": "sign", "pull_request": 7, "conclusion": "failure", "url": "/checks/4", "sections": [{"name": "regressions", "title": "Regressions", "entries": [{"headline": "1 now wrong on `toy`: `Sign`", "remarks": ["Cases: `sign`", "Blame: the commit.", "First bad commit: `P`; last good: `D`", "Confirmed by 10 more attempts."], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 0.0, expected -1.0 (off by 1, allowed 0.001)", "cases": ["sign"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "P", "url": "/diff?base=11&head=12", "reproduce": "opverdict run ops -e toy --wheel toy_build-4.0-py3-none-any.whl -n sign"}], "omitted": 0}], "notes": []}',1.79856643299169802665e+09);
CREATE TABLE cases (
	pack_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	operators JSON NOT NULL, 
	opset INTEGER, 
	dtypes JSON NOT NULL, 
	expanded BOOLEAN NOT NULL, 
	disputed TEXT, 
	supporting JSON NOT NULL, 
	version INTEGER, 
	dtype TEXT, 
	attributes TEXT, 
	origin TEXT, 
	CONSTRAINT pk_cases PRIMARY KEY (pack_id, position), 
	CONSTRAINT fk_cases_pack_id FOREIGN KEY(pack_id) REFERENCES packs (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "cases" VALUES(1,0,'abs','5037a92e9739689c0a3ebe24f7706c688ab152632cec1fd12c78ca4563c47cac','["Abs"]',13,'["float32"]',0,NULL,'[]',13,'float32','{}',NULL);
INSERT INTO "cases" VALUES(1,1,'ceil','9e82100f4252a5ce6250f2372d3c6d63d3a62f262ba723ac287385eb4f537d8b','["Ceil"]',13,'["float32"]',0,NULL,'[]',13,'float32','{}',NULL);
INSERT INTO "cases" VALUES(1,2,'floor','8dc4dc4c7534955d228ab7fd2837f99370679f00ae5b3ebd422171c0cb2461d3','["Floor"]',13,'["float32"]',0,NULL,'[]',13,'float32','{}',NULL);
INSERT INTO "cases" VALUES(1,3,'neg','192ed93c6185b085455e5971c19645be00b5e5655284b8eb3bb7ab540c549820','["Neg"]',13,'["float32"]',0,NULL,'[]',13,'float32','{}',NULL);
INSERT INTO "cases" VALUES(1,4,'sign','4b6ee9593a1efc30a37a03ad391da0f459c6f6d7e9289abb21fb28645a6d1693','["Sign"]',13,'["float32"]',0,NULL,'[]',13,'float32','{}',NULL);
INSERT INTO "cases" VALUES(1,5,'mistaken','a2df6844fee10d55e74dd9c64d22d98e989987a4717e5e9f8506562d6bdc6234','["Abs"]',13,'["float32"]',0,NULL,'[]',13,'float32','{}',NULL);
INSERT INTO "cases" VALUES(1,6,'round','7bb9a98ae55c6c10115cf85c48e896917c23c130b51a0f6f2a6b76e4cbff4218','["Round"]',22,'["float32"]',0,'Nobody rounds like that','[]',22,'float32','{}',NULL);
INSERT INTO "cases" VALUES(2,0,'sin','5b3c866db67ac6de4bd39e97e6a11028dfe83dfb224d17d4bbdeca6088ecec89','["Sin"]',22,'["float32"]',0,NULL,'[]',22,'float32','{}',NULL);
INSERT INTO "cases" VALUES(2,1,'tan','f63df4cf4b4767ec9c5add5965da23a889d0e17f52f18c5d239607b3bc4e84e8','["Tan"]',22,'["float32"]',0,NULL,'[]',22,'float32','{}',NULL);
CREATE TABLE checks (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project TEXT NOT NULL, 
	"commit" TEXT NOT NULL, 
	branch TEXT, 
	pull_request INTEGER, 
	merge_base TEXT, 
	backends JSON NOT NULL, 
	suites JSON NOT NULL, 
	build JSON NOT NULL, 
	is_planned BOOLEAN NOT NULL, 
	state TEXT NOT NULL, 
	conclusion TEXT, 
	reason TEXT, 
	findings JSON NOT NULL, 
	idempotency_key TEXT, 
	request_digest TEXT, 
	created_at DOUBLE NOT NULL, 
	finished_at DOUBLE, 
	CONSTRAINT uq_checks_idempotency_key UNIQUE (idempotency_key)
);
INSERT INTO "checks" VALUES(1,'acme/rt','A','main',NULL,NULL,'["toy"]','["ops", "timed"]','{"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}',1,'finished','success',NULL,'{"baselines": [{"backend": "toy", "suite": "ops", "run": 4, "base_run": null, "base_check": null, "base_commit": null, "relation": null, "environment": [], "fixed": 0, "vanished": [], "level_runs": []}, {"backend": "toy", "suite": "timed", "run": 5, "base_run": null, "base_check": null, "base_commit": null, "relation": null, "environment": [], "fixed": 0, "vanished": [], "level_runs": []}], "regressions": [], "environmental": [], "flaky": [], "new_failures": [], "fail_on_new": true, "recovered": [], "slowdowns": [], "recovered_speed": [], "broken": []}','8a7040289174aafc3b283eeaf04f3ba5405f6923e14c760a70d5e71e3206a543','17976942216af6a5b2d38ca162e102655d3b73239e2fa2466732141282d43eaa',1.7985661887085731029e+09,1.79856621800877904899e+09);
INSERT INTO "checks" VALUES(2,'acme/rt','C','main',NULL,NULL,'["toy"]','["ops", "timed"]','{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}',1,'finished','failure',NULL,'{"baselines": [{"backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base_check": 1, "base_commit": "A", "relation": "ancestor", "environment": [{"name": "toy", "base": "1.0", "head": "2.0"}], "fixed": 0, "vanished": [], "level_runs": []}, {"backend": "toy", "suite": "timed", "run": 7, "base_run": 5, "base_check": 1, "base_commit": "A", "relation": "ancestor", "environment": [{"name": "toy", "base": "1.0", "head": "2.0"}], "fixed": 0, "vanished": [], "level_runs": [5]}], "regressions": [{"case": "abs", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "wrong", "operators": ["Abs"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 2.5, expected 1.5 (off by 1, allowed 0.0015)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}, {"case": "floor", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "wrong", "operators": ["Floor"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got -1.0, expected -2.0 (off by 1, allowed 0.002)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}, {"case": "neg", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "crash", "operators": ["Neg"], "message": "while running: the process was killed by SIGABRT (Aborted)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}], "environmental": [], "flaky": [{"case": "ceil", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "wrong", "operators": ["Ceil"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 0.0, expected -1.0 (off by 1, allowed 0.001)", "is_new": true, "attempts": 1, "blame": "commit", "last_good": null, "first_bad": null, "untested": []}], "new_failures": [], "fail_on_new": true, "recovered": [], "slowdowns": [{"case": "sin", "backend": "toy", "suite": "timed", "run": 7, "base_run": 5, "base_commit": "A", "base_build": {"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}, "operators": ["Sin"], "ratio": 13.902711506360319, "low": 13.453586665091269, "high": 14.366829607647409, "base_ms": 2.172864000044683, "head_ms": 30.208701335177324, "level_ms": 2.103825, "confirmed_by": "interleaved", "is_drift": false, "is_new": true, "tracked_as": 1}, {"case": "tan", "backend": "toy", "suite": "timed", "run": 7, "base_run": 5, "base_commit": "A", "base_build": {"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}, "operators": ["Tan"], "ratio": 14.044704564406194, "low": 13.6397893566877, "high": 14.461640216220571, "base_ms": 2.144246000000294, "head_ms": 30.115301583413853, "level_ms": 2.117481, "confirmed_by": "interleaved", "is_drift": false, "is_new": true, "tracked_as": 2}], "recovered_speed": [], "broken": []}','1525b02a62fdbd6d0ee097d79c4979a1ebfd76adc56c0eb2e4f4d433ff73ad66','de7e79d1beff35d2fa5bfd2d7eb9785562d93cda61c55789dfa60928351c41ba',1.79856622115985894209e+09,1.79856638546988797187e+09);
INSERT INTO "checks" VALUES(3,'acme/rt','D','main',NULL,NULL,'["toy"]','["ops"]','{"wheels": ["7cf881f8b697b8e6d33147db086b90169c185ede10fe5e1e8a559bd99a3bd913"]}',1,'finished','success',NULL,'{"baselines": [{"backend": "toy", "suite": "ops", "run": 11, "base_run": 6, "base_check": 2, "base_commit": "C", "relation": "ancestor", "environment": [{"name": "toy", "base": "2.0", "head": "3.0"}], "fixed": 2, "vanished": [], "level_runs": []}], "regressions": [], "environmental": [], "flaky": [], "new_failures": [], "fail_on_new": true, "recovered": [{"case": "floor", "backend": "toy", "suite": "ops", "run": 11, "base_run": 6, "base": "wrong", "head": "pass", "operators": ["Floor"], "message": "", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}], "slowdowns": [], "recovered_speed": [], "broken": []}','8fcb72b1a03a29d88c44d306fe972262e74f787ddb9d8718b4ebc75fb476ebd8','ea5f15bbd4963a2b93c7b0a32c55932f73cf8e3bc7fbaaf9ff2082200d8213d2',1.79856639009605193133e+09,1.79856639868242597583e+09);
INSERT INTO "checks" VALUES(4,'acme/rt','P','sign',7,'D','["toy"]','["ops"]','{"wheels": ["300d14f7ed481212d99f9b6a53c6010fd32f9411b09d385e2de16e3cc44584d2"]}',1,'finished','failure',NULL,'{"baselines": [{"backend": "toy", "suite": "ops", "run": 12, "base_run": 11, "base_check": 3, "base_commit": "D", "relation": "merge base", "environment": [{"name": "toy", "base": "3.0", "head": "4.0"}], "fixed": 0, "vanished": [], "level_runs": []}], "regressions": [{"case": "sign", "backend": "toy", "suite": "ops", "run": 12, "base_run": 11, "base": "pass", "head": "wrong", "operators": ["Sign"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 0.0, expected -1.0 (off by 1, allowed 0.001)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "D", "first_bad": "P", "untested": []}], "environmental": [], "flaky": [], "new_failures": [], "fail_on_new": true, "recovered": [], "slowdowns": [], "recovered_speed": [], "broken": []}','99ae1d20ec17e827cef62bc791b5bd24e6b13646ded001c36ef6f6570a9bc693','c5b59c7a719d1b3249b67e8374c506835c70e2ec240e45e1c1386f76cabdbae0',1.79856640058050894735e+09,1.79856643298617410653e+09);
INSERT INTO "checks" VALUES(5,'acme/npu','N','main',NULL,NULL,'["reference"]','["timed"]','{}',1,'finished','success',NULL,'{"baselines": [{"backend": "reference", "suite": "timed", "run": 15, "base_run": null, "base_check": null, "base_commit": null, "relation": null, "environment": [], "fixed": 0, "vanished": [], "level_runs": []}], "regressions": [], "environmental": [], "flaky": [], "new_failures": [], "fail_on_new": false, "recovered": [], "slowdowns": [], "recovered_speed": [], "broken": []}','1444666a3ebcb9f70fee51c86db0df872a2663c64ca0e9a49ea6f3b3189d62b1','53050406e5022bbd883aaf4a2c7cabde54db9df4a3bc98652a68b2cf9966bc26',1798566492.84322,1.79856649293678593631e+09);
CREATE TABLE commits (
	project TEXT NOT NULL, 
	sha TEXT NOT NULL, 
	parents JSON NOT NULL, 
	CONSTRAINT pk_commits PRIMARY KEY (project, sha)
)
 WITHOUT ROWID

;
INSERT INTO "commits" VALUES('acme/rt','B','["A"]');
INSERT INTO "commits" VALUES('acme/rt','C','["B"]');
INSERT INTO "commits" VALUES('acme/rt','D','["C"]');
INSERT INTO "commits" VALUES('acme/rt','P','["D"]');
CREATE TABLE deliveries (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	uuid TEXT NOT NULL, 
	check_id INTEGER NOT NULL, 
	alert_id INTEGER, 
	destination TEXT NOT NULL, 
	label TEXT NOT NULL, 
	topic TEXT, 
	payload JSON NOT NULL, 
	state TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	error TEXT, 
	queued_at DOUBLE NOT NULL, 
	due_at DOUBLE NOT NULL, 
	held_until DOUBLE, 
	CONSTRAINT fk_deliveries_alert_id FOREIGN KEY(alert_id) REFERENCES alerts (id) ON DELETE CASCADE, 
	CONSTRAINT fk_deliveries_check_id FOREIGN KEY(check_id) REFERENCES checks (id) ON DELETE CASCADE
);
INSERT INTO "deliveries" VALUES(1,'ea6a45bd-9467-4fc0-acac-4d47551c328a',2,1,'186e7461d440b0ad832f8e3a0c03ed88be0087980b9e39fe76d72a80ec0a62ed','alerts.webhooks.0',NULL,'{"kind": "regression", "gist": "3 regressions, 2 slowdowns", "title": "3 regressions, 2 slowdowns: acme/rt at C on main", "check": 2, "project": "acme/rt", "commit": "C", "branch": "main", "pull_request": null, "conclusion": "failure", "url": "/checks/2", "sections": [{"name": "regressions", "title": "Regressions", "entries": [{"headline": "1 now crash on `toy`: `Neg`", "remarks": ["Cases: `neg`", "Blame: the commit.", "First bad commit: `B`; last good: `A`", "Confirmed by 10 more attempts."], "message": "while running: the process was killed by SIGABRT (Aborted)", "cases": ["neg"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "B", "url": "/diff?base=4&head=6", "reproduce": "opverdict run ops -e toy --wheel toy_build-2.0-py3-none-any.whl -n neg"}, {"headline": "1 now wrong on `toy`: `Abs`", "remarks": ["Cases: `abs`", "Blame: the commit.", "First bad commit: `B`; last good: `A`", "Confirmed by 10 more attempts."], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 2.5, expected 1.5 (off by 1, allowed 0.0015)", "cases": ["abs"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "B", "url": "/diff?base=4&head=6", "reproduce": "opverdict run ops -e toy --wheel toy_build-2.0-py3-none-any.whl -n abs"}, {"headline": "1 now wrong on `toy`: `Floor`", "remarks": ["Cases: `floor`", "Blame: the commit.", "First bad commit: `B`; last good: `A`", "Confirmed by 10 more attempts."], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got -1.0, expected -2.0 (off by 1, allowed 0.002)", "cases": ["floor"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "B", "url": "/diff?base=4&head=6", "reproduce": "opverdict run ops -e toy --wheel toy_build-2.0-py3-none-any.whl -n floor"}], "omitted": 0}, {"name": "slowdowns", "title": "Slowdowns", "entries": [{"headline": "1 now 1,304% slower on `toy`: `Tan`", "remarks": ["Case `tan`: 2.14 \u2192 30.1 ms, ratio 14.04 (13.64 to 14.46)", "Compared with `A`.", "Confirmed by timing the two builds in turns."], "message": "", "cases": ["tan"], "case_count": 1, "backends": ["toy"], "blame": null, "first_bad": null, "url": "/diff?base=5&head=7", "reproduce": "opverdict bench timed -e toy -e toy --base-wheel toy_build-1.0-py3-none-any.whl --wheel toy_build-2.0-py3-none-any.whl -n tan"}, {"headline": "1 now 1,290% slower on `toy`: `Sin`", "remarks": ["Case `sin`: 2.17 \u2192 30.2 ms, ratio 13.90 (13.45 to 14.37)", "Compared with `A`.", "Confirmed by timing the two builds in turns."], "message": "", "cases": ["sin"], "case_count": 1, "backends": ["toy"], "blame": null, "first_bad": null, "url": "/diff?base=5&head=7", "reproduce": "opverdict bench timed -e toy -e toy --base-wheel toy_build-1.0-py3-none-any.whl --wheel toy_build-2.0-py3-none-any.whl -n sin"}], "omitted": 0}], "notes": ["Also, 1 flaky case: `ceil`"]}','delivered',1,NULL,1.79856638549100017552e+09,1.79856638570101714136e+09,NULL);
INSERT INTO "deliveries" VALUES(2,'ae0ea69a-df7a-4643-ae21-8d0a38c843fb',3,2,'186e7461d440b0ad832f8e3a0c03ed88be0087980b9e39fe76d72a80ec0a62ed','alerts.webhooks.0',NULL,'{"kind": "recovery", "gist": "1 recovered case", "title": "1 recovered case: acme/rt at D on main", "check": 3, "project": "acme/rt", "commit": "D", "branch": "main", "pull_request": null, "conclusion": "success", "url": "/checks/3", "sections": [{"name": "recovered", "title": "Recovered", "entries": [{"headline": "1 now pass on `toy`: `Floor`", "remarks": ["Cases: `floor`", "Failing since `B`."], "message": "", "cases": ["floor"], "case_count": 1, "backends": ["toy"], "blame": null, "first_bad": "B", "url": "/diff?base=6&head=11", "reproduce": null}], "omitted": 0}], "notes": []}','delivered',1,NULL,1.79856639868899726864e+09,1.79856639882301378254e+09,NULL);
INSERT INTO "deliveries" VALUES(3,'ded84c12-53bb-4c36-af77-d3582f77abe7',4,3,'186e7461d440b0ad832f8e3a0c03ed88be0087980b9e39fe76d72a80ec0a62ed','alerts.webhooks.0',NULL,'{"kind": "regression", "gist": "1 regression", "title": "1 regression: acme/rt at P on pull request 7", "check": 4, "project": "acme/rt", "commit": "P", "branch": "sign", "pull_request": 7, "conclusion": "failure", "url": "/checks/4", "sections": [{"name": "regressions", "title": "Regressions", "entries": [{"headline": "1 now wrong on `toy`: `Sign`", "remarks": ["Cases: `sign`", "Blame: the commit.", "First bad commit: `P`; last good: `D`", "Confirmed by 10 more attempts."], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 0.0, expected -1.0 (off by 1, allowed 0.001)", "cases": ["sign"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "P", "url": "/diff?base=11&head=12", "reproduce": "opverdict run ops -e toy --wheel toy_build-4.0-py3-none-any.whl -n sign"}], "omitted": 0}], "notes": []}','failed',1,'it answered HTTP 400',1.79856643299301576614e+09,1.79856643307999968526e+09,NULL);
CREATE TABLE flaky_cases (
	check_id INTEGER NOT NULL, 
	backend TEXT NOT NULL, 
	suite TEXT NOT NULL, 
	"case" TEXT NOT NULL, 
	CONSTRAINT pk_flaky_cases PRIMARY KEY (check_id, backend, suite, "case"), 
	CONSTRAINT fk_flaky_cases_check_id FOREIGN KEY(check_id) REFERENCES checks (id) ON DELETE CASCADE
);
INSERT INTO "flaky_cases" VALUES(2,'toy','ops','ceil');
CREATE TABLE known_builds (
	project TEXT NOT NULL, 
	"commit" TEXT NOT NULL, 
	build JSON NOT NULL, 
	created_at DOUBLE NOT NULL, 
	CONSTRAINT pk_known_builds PRIMARY KEY (project, "commit")
);
INSERT INTO "known_builds" VALUES('acme/rt','A','{"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}',1.79856618870206403735e+09);
INSERT INTO "known_builds" VALUES('acme/rt','B','{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}',1.79856621989912700658e+09);
INSERT INTO "known_builds" VALUES('acme/rt','C','{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}',1798566221.15925);
INSERT INTO "known_builds" VALUES('acme/rt','D','{"wheels": ["7cf881f8b697b8e6d33147db086b90169c185ede10fe5e1e8a559bd99a3bd913"]}',1.7985663900929050445e+09);
INSERT INTO "known_builds" VALUES('acme/rt','P','{"wheels": ["300d14f7ed481212d99f9b6a53c6010fd32f9411b09d385e2de16e3cc44584d2"]}',1.79856640057963609695e+09);
CREATE TABLE packs (
	id INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	case_count INTEGER NOT NULL, 
	built_with JSON NOT NULL, 
	problems JSON NOT NULL, 
	CONSTRAINT pk_packs PRIMARY KEY (id), 
	CONSTRAINT uq_packs_digest UNIQUE (digest)
);
INSERT INTO "packs" VALUES(1,'ba80986162bea7abb01f5a1ddd0001519dd269a2fba02e127a1840465b86ebe5',7,'{"onnx": "1.24.0", "numpy": "2.4.6", "ml_dtypes": "0.7.0"}','[]');
INSERT INTO "packs" VALUES(2,'56bbdf56d570ca2631b447e2340305621cf93c7c4f58d1f178517197214ac301',2,'{"onnx": "1.24.0", "numpy": "2.4.6", "ml_dtypes": "0.7.0"}','[]');
CREATE TABLE pushed_suites (
	name TEXT NOT NULL, 
	pack_id INTEGER NOT NULL, 
	CONSTRAINT pk_pushed_suites PRIMARY KEY (name), 
	CONSTRAINT fk_pushed_suites_pack_id FOREIGN KEY(pack_id) REFERENCES packs (id)
);
INSERT INTO "pushed_suites" VALUES('ops',1);
CREATE TABLE regressions (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project TEXT NOT NULL, 
	branch TEXT, 
	pull_request INTEGER, 
	backend TEXT NOT NULL, 
	suite TEXT NOT NULL, 
	"case" TEXT NOT NULL, 
	check_id INTEGER NOT NULL, 
	"commit" TEXT NOT NULL, 
	finding JSON NOT NULL, 
	good_rank INTEGER NOT NULL, 
	opened_at DOUBLE NOT NULL, 
	resolution TEXT, 
	closed_by TEXT, 
	closed_at DOUBLE, 
	note TEXT, 
	ticket TEXT, 
	acknowledged_by TEXT, 
	acknowledged_at DOUBLE, 
	CONSTRAINT fk_regressions_check_id FOREIGN KEY(check_id) REFERENCES checks (id) ON DELETE CASCADE
);
INSERT INTO "regressions" VALUES(1,'acme/rt','main',NULL,'toy','ops','abs',2,'B','{"case": "abs", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "wrong", "operators": ["Abs"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 2.5, expected 1.5 (off by 1, allowed 0.0015)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}',2,1798566385.42489,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "regressions" VALUES(2,'acme/rt','main',NULL,'toy','ops','floor',2,'B','{"case": "floor", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "wrong", "operators": ["Floor"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got -1.0, expected -2.0 (off by 1, allowed 0.002)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}',2,1.79856638542490196224e+09,'fixed','D',1.79856639867087197311e+09,NULL,NULL,NULL,NULL);
INSERT INTO "regressions" VALUES(3,'acme/rt','main',NULL,'toy','ops','neg',2,'B','{"case": "neg", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "crash", "operators": ["Neg"], "message": "while running: the process was killed by SIGABRT (Aborted)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}',2,1.79856638542491102219e+09,NULL,NULL,NULL,'Mended upstream – soon','BUG-2','ci',1.79856649315949511532e+09);
INSERT INTO "regressions" VALUES(4,'acme/rt','sign',7,'toy','ops','sign',4,'P','{"case": "sign", "backend": "toy", "suite": "ops", "run": 12, "base_run": 11, "base": "pass", "head": "wrong", "operators": ["Sign"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 0.0, expected -1.0 (off by 1, allowed 0.001)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "D", "first_bad": "P", "untested": []}',2,1798566432.98,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE results (
	run_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	message_id BIGINT, 
	details_id BIGINT, 
	load_ms DOUBLE, 
	run_ms DOUBLE, 
	max_error DOUBLE, 
	outcome SMALLINT NOT NULL, 
	flaky BOOLEAN NOT NULL, 
	CONSTRAINT pk_results PRIMARY KEY (run_id, position), 
	CONSTRAINT fk_results_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "results" VALUES(1,0,NULL,NULL,0.7061,0.0956,NULL,0,0);
INSERT INTO "results" VALUES(1,1,NULL,NULL,0.5205,0.0704,NULL,0,0);
INSERT INTO "results" VALUES(1,2,NULL,NULL,0.6856,0.0832,NULL,0,0);
INSERT INTO "results" VALUES(1,3,NULL,NULL,0.6421,0.1079,NULL,0,0);
INSERT INTO "results" VALUES(1,4,NULL,NULL,0.7631,0.1061,NULL,0,0);
INSERT INTO "results" VALUES(1,5,3129402764065363969,-3010638194499262661,0.7784,0.1107,6.0,2,0);
INSERT INTO "results" VALUES(1,6,5848086136693436232,3884263371749179296,0.7251,0.0812,1.0,2,0);
INSERT INTO "results" VALUES(2,0,NULL,NULL,0.5023,0.1178,NULL,0,0);
INSERT INTO "results" VALUES(4,0,NULL,NULL,0.0799,0.043,NULL,0,0);
INSERT INTO "results" VALUES(4,1,NULL,NULL,0.1194,0.0476,NULL,0,0);
INSERT INTO "results" VALUES(4,2,NULL,NULL,0.0589,0.0407,NULL,0,0);
INSERT INTO "results" VALUES(4,3,NULL,NULL,0.0817,0.0624,NULL,0,0);
INSERT INTO "results" VALUES(4,4,NULL,NULL,0.0656,0.0574,NULL,0,0);
INSERT INTO "results" VALUES(4,5,3129402764065363969,-3010638194499262661,0.0538,0.0359,6.0,2,0);
INSERT INTO "results" VALUES(4,6,6889869833695898226,-4505945438227766798,NULL,NULL,NULL,3,0);
INSERT INTO "results" VALUES(5,0,NULL,6090182795282988833,0.0718,2.1574,NULL,0,0);
INSERT INTO "results" VALUES(5,1,NULL,-8539394045225447535,0.0708,2.1329,NULL,0,0);
INSERT INTO "results" VALUES(6,0,-5280156686020868561,-8548954553042335303,0.0821,0.0786,1.0,2,0);
INSERT INTO "results" VALUES(6,1,-8217246201871781143,-2037022179057433773,0.0709,0.2458,1.0,2,1);
INSERT INTO "results" VALUES(6,2,-7012529660233245472,7254299920325294771,0.0794,0.0611,1.0,2,0);
INSERT INTO "results" VALUES(6,3,4660045742594732053,-3689863163160653235,0.0464,NULL,NULL,5,0);
INSERT INTO "results" VALUES(6,4,NULL,NULL,0.0714,0.057,NULL,0,0);
INSERT INTO "results" VALUES(6,5,-9072302240469689453,-8548954553042335303,0.0693,0.0385,7.0,2,0);
INSERT INTO "results" VALUES(6,6,6889869833695898226,-4505945438227766798,NULL,NULL,NULL,3,0);
INSERT INTO "results" VALUES(7,0,NULL,8751701692763473245,0.0617,33.7576,NULL,0,0);
INSERT INTO "results" VALUES(7,1,NULL,-1579964027535663269,0.089,33.3595,NULL,0,0);
INSERT INTO "results" VALUES(8,0,-5280156686020868561,-3916359058920703081,0.0504,0.0288,1.0,2,0);
INSERT INTO "results" VALUES(8,1,NULL,-9093140617703591864,0.0882,0.1654,NULL,0,0);
INSERT INTO "results" VALUES(8,2,-7012529660233245472,5895190434039309863,0.0606,0.0599,1.0,2,0);
INSERT INTO "results" VALUES(8,3,4660045742594732053,-3163515974955518641,0.1323,NULL,NULL,5,0);
INSERT INTO "results" VALUES(9,0,NULL,7932783243946515386,0.0462,30.2304,NULL,0,0);
INSERT INTO "results" VALUES(9,1,NULL,-2461089625515302420,0.0691,30.1917,NULL,0,0);
INSERT INTO "results" VALUES(10,0,-5280156686020868561,3920206029823178222,0.032,0.0193,1.0,2,0);
INSERT INTO "results" VALUES(10,2,-7012529660233245472,3967460712013814512,0.0344,0.0278,1.0,2,0);
INSERT INTO "results" VALUES(10,3,4660045742594732053,-4926035018480095423,0.0451,NULL,NULL,5,0);
INSERT INTO "results" VALUES(11,0,-5280156686020868561,-8548954553042335303,0.1032,0.0588,1.0,2,0);
INSERT INTO "results" VALUES(11,1,NULL,NULL,0.1134,0.0746,NULL,0,0);
INSERT INTO "results" VALUES(11,2,NULL,NULL,0.1062,0.0679,NULL,0,0);
INSERT INTO "results" VALUES(11,3,4660045742594732053,8936098790560087357,0.0656,NULL,NULL,5,0);
INSERT INTO "results" VALUES(11,4,NULL,NULL,0.0819,0.062,NULL,0,0);
INSERT INTO "results" VALUES(11,5,-9072302240469689453,-8548954553042335303,0.104,0.056,7.0,2,0);
INSERT INTO "results" VALUES(11,6,6889869833695898226,-4505945438227766798,NULL,NULL,NULL,3,0);
INSERT INTO "results" VALUES(12,0,-5280156686020868561,-8548954553042335303,0.0883,0.0609,1.0,2,0);
INSERT INTO "results" VALUES(12,1,NULL,NULL,0.0978,0.059,NULL,0,0);
INSERT INTO "results" VALUES(12,2,NULL,NULL,0.09,0.0592,NULL,0,0);
INSERT INTO "results" VALUES(12,3,4660045742594732053,-1562645855095828355,0.093,NULL,NULL,5,0);
INSERT INTO "results" VALUES(12,4,-8217246201871781143,5440267262159067911,0.1233,0.0757,1.0,2,0);
INSERT INTO "results" VALUES(12,5,-9072302240469689453,-8548954553042335303,0.097,0.0854,7.0,2,0);
INSERT INTO "results" VALUES(12,6,6889869833695898226,-4505945438227766798,NULL,NULL,NULL,3,0);
INSERT INTO "results" VALUES(13,4,-8217246201871781143,-7995300416081995018,0.0509,0.0465,1.0,2,0);
INSERT INTO "results" VALUES(14,0,NULL,354827236949961794,0.2038,0.1341,NULL,0,0);
INSERT INTO "results" VALUES(14,1,NULL,-6598417293561181513,0.2663,0.1288,NULL,0,0);
INSERT INTO "results" VALUES(15,0,NULL,354827236949961794,0.2038,0.1341,NULL,0,0);
INSERT INTO "results" VALUES(15,1,NULL,-6598417293561181513,0.2663,0.1288,NULL,0,0);
CREATE TABLE runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	backend TEXT NOT NULL, 
	suite TEXT NOT NULL, 
	pack_id INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT, 
	environment JSON NOT NULL, 
	selection JSON NOT NULL, 
	options JSON NOT NULL, 
	is_standard BOOLEAN NOT NULL, 
	is_timed BOOLEAN NOT NULL, 
	check_id INTEGER, 
	build JSON NOT NULL, 
	probe TEXT, 
	total INTEGER NOT NULL, 
	done INTEGER NOT NULL, 
	owner TEXT, 
	owner_until DOUBLE, 
	created_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	finished_at DOUBLE, 
	CONSTRAINT fk_runs_check_id FOREIGN KEY(check_id) REFERENCES checks (id) ON DELETE CASCADE, 
	CONSTRAINT fk_runs_pack_id FOREIGN KEY(pack_id) REFERENCES packs (id)
);
INSERT INTO "runs" VALUES(1,'cpu','ops.py',1,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnxruntime": "1.32.0", "provider": "CPUExecutionProvider", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{}','{}',1,0,NULL,'{}',NULL,7,7,'6fc30bb3be6e845c50d89b9f',1.79856617266898107529e+09,1.79856615766316390043e+09,1798566157.68285,1.79856615845630908017e+09);
INSERT INTO "runs" VALUES(2,'cpu','ops.py',1,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnxruntime": "1.32.0", "provider": "CPUExecutionProvider", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{"names": ["abs"]}','{"optimization": 0}',0,0,NULL,'{}',NULL,1,1,'d332ae168a3d7cb8e580a8b4',1.79856618303001904481e+09,1.79856616802817893029e+09,1.79856616803495097164e+09,1.79856616804414510719e+09);
INSERT INTO "runs" VALUES(3,'absent','ops.py',1,'broken','the runtime did not start: toy does not support the device NPU','{}','{}','{}',1,0,NULL,'{}',NULL,7,0,'4d0be5e0fe907e4b75b04030',1.79856618848498845102e+09,1.79856617347885394102e+09,NULL,1.7985661744029738903e+09);
INSERT INTO "runs" VALUES(4,'toy','ops',1,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "1.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{}','{}',1,0,1,'{"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}',NULL,7,7,NULL,NULL,1.79856619196101498599e+09,1.79856619786276602742e+09,1.79856619795165395729e+09);
INSERT INTO "runs" VALUES(5,'toy','timed',2,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "1.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{}','{}',1,1,1,'{"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}',NULL,2,2,NULL,NULL,1.79856619197150301931e+09,1.79856619799951100344e+09,1.7985662179185450077e+09);
INSERT INTO "runs" VALUES(6,'toy','ops',1,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "2.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{}','{}',1,0,2,'{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}',NULL,7,7,NULL,NULL,1.7985662240503230095e+09,1.79856622939846396442e+09,1.79856623174036908156e+09);
INSERT INTO "runs" VALUES(7,'toy','timed',2,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "2.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{}','{}',1,1,2,'{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}',NULL,2,2,NULL,NULL,1.79856622405615901947e+09,1.79856622982912492747e+09,1.79856626140260601048e+09);
INSERT INTO "runs" VALUES(8,'toy','ops',1,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "2.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{"cases of run": ["6"]}','{"attempts": 10}',0,0,2,'{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}','confirm ddfdd6edfae962b9',4,4,NULL,NULL,1.79856626147765207295e+09,1.79856626148529696461e+09,1.79856633705294394493e+09);
INSERT INTO "runs" VALUES(9,'toy','timed',2,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "2.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{"cases of run": ["7"]}','{"against": {"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}}',0,1,2,'{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}','interleave 65e579ff038b3138',2,2,NULL,NULL,1.7985662617797520161e+09,1.798566261804954052e+09,1.79856635850866198537e+09);
INSERT INTO "runs" VALUES(10,'toy','ops',1,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "2.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{"cases of run": ["6"]}','{"attempts": 3}',0,0,2,'{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}','bisect 51d3043bdebdd94d',3,3,NULL,NULL,1.79856635856588602069e+09,1.79856636089175200461e+09,1.79856638532313799858e+09);
INSERT INTO "runs" VALUES(11,'toy','ops',1,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "3.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{}','{}',1,0,3,'{"wheels": ["7cf881f8b697b8e6d33147db086b90169c185ede10fe5e1e8a559bd99a3bd913"]}',NULL,7,7,NULL,NULL,1.79856639011394309991e+09,1.79856639653026103967e+09,1.79856639858955311781e+09);
INSERT INTO "runs" VALUES(12,'toy','ops',1,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "4.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{}','{}',0,0,4,'{"wheels": ["300d14f7ed481212d99f9b6a53c6010fd32f9411b09d385e2de16e3cc44584d2"]}',NULL,7,7,NULL,NULL,1.79856640058671188352e+09,1798566407.1615,1.79856641010414409643e+09);
INSERT INTO "runs" VALUES(13,'toy','ops',1,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "4.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{"cases of run": ["12"]}','{"attempts": 10}',0,0,4,'{"wheels": ["300d14f7ed481212d99f9b6a53c6010fd32f9411b09d385e2de16e3cc44584d2"]}','confirm ca954efee87981fe',1,1,NULL,NULL,1.79856641017786288258e+09,1.79856641017960906031e+09,1.79856643293846702575e+09);
INSERT INTO "runs" VALUES(14,'reference','timed',2,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{}','{}',1,1,NULL,'{}',NULL,2,2,'ffb48ffdfc27852c45990943',1.798566507040009737e+09,1.79856644087181711199e+09,1.79856644245210909845e+09,1.79856649277119493481e+09);
INSERT INTO "runs" VALUES(15,'reference','timed',2,'finished',NULL,'{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}','{}','{}',1,1,5,'{}',NULL,2,2,NULL,NULL,1.79856644254081511494e+09,1.79856644254081511494e+09,1.79856649286111807827e+09);
CREATE TABLE sessions (
	digest TEXT NOT NULL, 
	token_id INTEGER NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT pk_sessions PRIMARY KEY (digest), 
	CONSTRAINT fk_sessions_token_id FOREIGN KEY(token_id) REFERENCES tokens (id)
);
CREATE TABLE shards (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	run_id INTEGER NOT NULL, 
	spans JSON NOT NULL, 
	is_done BOOLEAN NOT NULL, 
	attempt INTEGER NOT NULL, 
	lease_until DOUBLE NOT NULL, 
	host TEXT, 
	ticket TEXT, 
	failures INTEGER NOT NULL, 
	is_excused BOOLEAN NOT NULL, 
	CONSTRAINT fk_shards_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "shards" VALUES(1,1,'[[0, 1]]',1,1,1.79856617269199419023e+09,'ci-host',NULL,0,0);
INSERT INTO "shards" VALUES(2,1,'[[1, 2]]',1,1,1.79856617269400596622e+09,'ci-host',NULL,0,0);
INSERT INTO "shards" VALUES(3,1,'[[2, 3]]',1,1,1.79856617271299600597e+09,'ci-host',NULL,0,0);
INSERT INTO "shards" VALUES(4,1,'[[3, 4]]',1,1,1.7985661727170193196e+09,'ci-host',NULL,0,0);
INSERT INTO "shards" VALUES(5,1,'[[4, 5]]',1,1,1.79856617273399782184e+09,'ci-host',NULL,0,0);
INSERT INTO "shards" VALUES(6,1,'[[5, 6]]',1,1,1.79856617274699306487e+09,'ci-host',NULL,0,0);
INSERT INTO "shards" VALUES(7,1,'[[6, 7]]',1,1,1.79856617277700686456e+09,'ci-host',NULL,0,0);
INSERT INTO "shards" VALUES(8,2,'[[0, 1]]',1,1,1.79856618303798532479e+09,'ci-host',NULL,0,0);
INSERT INTO "shards" VALUES(16,4,'[[0, 1]]',1,1,1.79856621286200380328e+09,'ci-host','04510da001489c13622ad4df9549cc92',0,0);
INSERT INTO "shards" VALUES(17,4,'[[1, 2]]',1,1,1.79856621288300538063e+09,'ci-host','6896e90d95f3fded98ad76516128e288',0,0);
INSERT INTO "shards" VALUES(18,4,'[[2, 3]]',1,1,1.79856621289101171494e+09,'ci-host','c0d71da35242100f490968950e0559da',0,0);
INSERT INTO "shards" VALUES(19,4,'[[3, 4]]',1,1,1.79856621290098953242e+09,'ci-host','56d99402e87c0023c8368ae587b2a93b',0,0);
INSERT INTO "shards" VALUES(20,4,'[[4, 5]]',1,1,1.79856621291398501398e+09,'ci-host','b4666747237549d04057ee046d7d3cbc',0,0);
INSERT INTO "shards" VALUES(21,4,'[[5, 6]]',1,1,1.79856621292500877375e+09,'ci-host','4e69399b2fce9632d14b411bb0d53ee6',0,0);
INSERT INTO "shards" VALUES(22,4,'[[6, 7]]',1,1,1.79856621293699836736e+09,'ci-host','dffe8f784857f639587681aac5894428',0,0);
INSERT INTO "shards" VALUES(23,5,'[[0, 1]]',1,1,1.79856622804401755331e+09,'ci-host','6e6ef112f025a02abaec6559749dd4ff',0,0);
INSERT INTO "shards" VALUES(24,5,'[[1, 2]]',1,1,1.79856623133798480037e+09,'ci-host','8c3810a558475d5fda578f817563ca6b',0,0);
INSERT INTO "shards" VALUES(25,6,'[[0, 1]]',1,1,1.79856624439798235895e+09,'ci-host','08512a955cca1f684e5b5faba5987b35',0,0);
INSERT INTO "shards" VALUES(26,6,'[[1, 2]]',1,1,1.79856624441399526597e+09,'ci-host','4329e407020f8d5de381858f1301b79c',0,0);
INSERT INTO "shards" VALUES(27,6,'[[2, 3]]',1,1,1.79856624442401313778e+09,'ci-host','abc1f13ab124104527d51321c4d27bee',0,0);
INSERT INTO "shards" VALUES(28,6,'[[3, 4]]',1,1,1.7985662444380142689e+09,'ci-host','cf7874891dcba0aa0b1883e34c3d6c27',0,0);
INSERT INTO "shards" VALUES(29,6,'[[4, 5]]',1,1,1.79856624474599885942e+09,'ci-host','7c919afeddc216b4ce129bb0dad25cd2',0,0);
INSERT INTO "shards" VALUES(30,6,'[[5, 6]]',1,1,1.79856624476700067516e+09,'ci-host','3fb5005438077a649b8e7401d18df3b4',0,0);
INSERT INTO "shards" VALUES(31,6,'[[6, 7]]',1,1,1.79856624480401515965e+09,'ci-host','759f96ccbf6be053cfbfdfab8139db69',0,0);
INSERT INTO "shards" VALUES(32,7,'[[0, 1]]',1,1,1.79856626887300539022e+09,'ci-host','f17377cf9441a77c469dc85446300ef0',0,0);
INSERT INTO "shards" VALUES(33,7,'[[1, 2]]',1,1,1.79856627550901865958e+09,'ci-host','fe7ef148fe437d6dd651fbee8a3f52d6',0,0);
INSERT INTO "shards" VALUES(34,8,'[[0, 1]]',1,1,1.79856630365201616283e+09,'ci-host','370fd5c909b202076ab13293a4e3859b',0,0);
INSERT INTO "shards" VALUES(35,8,'[[1, 2]]',1,1,1.7985662836890184879e+09,'ci-host','ffe25cc5b2d52696d7642a4d279ce0cc',0,0);
INSERT INTO "shards" VALUES(36,8,'[[2, 3]]',1,1,1.79856631413998985288e+09,'ci-host','3a990c00bdf6134081ff095cfce00fa8',0,0);
INSERT INTO "shards" VALUES(37,8,'[[3, 4]]',1,1,1.798566350516014576e+09,'ci-host','a9671021aee2a000b17db75ec6ff3b17',0,0);
INSERT INTO "shards" VALUES(38,9,'[[0, 2]]',1,1,1.79856637077999639514e+09,'ci-host','8fef9620cc0c2977ce50e013defae48c',0,0);
INSERT INTO "shards" VALUES(39,10,'[[0, 1]]',1,1,1.79856638492399549481e+09,'ci-host','fecde82fb916d7f370e743b85a252c0e',0,0);
INSERT INTO "shards" VALUES(40,10,'[[2, 3]]',1,1,1.79856638537400293355e+09,'ci-host','0de78680a0b83eae6e4f627851871c2b',0,0);
INSERT INTO "shards" VALUES(41,10,'[[3, 4]]',1,1,1.79856639805198693276e+09,'ci-host','60c69ec4caa3dd7d8f241997f3b7c39e',0,0);
INSERT INTO "shards" VALUES(42,11,'[[0, 1]]',1,1,1.79856641152900099747e+09,'ci-host','a1f5e26427e548304a2190a943d7fa66',0,0);
INSERT INTO "shards" VALUES(43,11,'[[1, 2]]',1,1,1.79856641158001661308e+09,'ci-host','399202df79a7da5cf799369b9e270f6b',0,0);
INSERT INTO "shards" VALUES(44,11,'[[2, 3]]',1,1,1.79856641164599895471e+09,'ci-host','0344ab747f292d1eb8e67f8bc8c89877',0,0);
INSERT INTO "shards" VALUES(45,11,'[[3, 4]]',1,1,1.7985664116740012169e+09,'ci-host','6c276711cafa4dfe0ee3fefd38cc8989',0,0);
INSERT INTO "shards" VALUES(46,11,'[[4, 5]]',1,1,1.79856641223601794237e+09,'ci-host','76bc2615737f05cfc7dc2b5eea4a3c87',0,0);
INSERT INTO "shards" VALUES(47,11,'[[5, 6]]',1,1,1.79856641227399802205e+09,'ci-host','c19c600cefab0d5660db921a3cde438a',0,0);
INSERT INTO "shards" VALUES(48,11,'[[6, 7]]',1,1,1.7985664123090007305e+09,'ci-host','d055968426edec5942ba2d7fc0f5a049',0,0);
INSERT INTO "shards" VALUES(49,12,'[[0, 1]]',1,1,1.79856642216100931172e+09,'ci-host','a75517febc0fcaa19ee0439ce9e4947c',0,0);
INSERT INTO "shards" VALUES(50,12,'[[1, 2]]',1,1,1.79856642221801972386e+09,'ci-host','1f34cf3fd5bcca1dae25353b05cc0783',0,0);
INSERT INTO "shards" VALUES(51,12,'[[2, 3]]',1,1,1.7985664222349979878e+09,'ci-host','1dd1a0d425027a1d28aeae1c052c0924',0,0);
INSERT INTO "shards" VALUES(52,12,'[[3, 4]]',1,1,1.79856642225801134108e+09,'ci-host','ec1642d8d98464c58cd598ab15eede3a',0,0);
INSERT INTO "shards" VALUES(53,12,'[[4, 5]]',1,1,1.79856642229699730875e+09,'ci-host','c4fdd87231546553c80f7d3cfb2893e5',0,0);
INSERT INTO "shards" VALUES(54,12,'[[5, 6]]',1,1,1.79856642233698892597e+09,'ci-host','28014e027d16762bba58b8b0211ba5bf',0,0);
INSERT INTO "shards" VALUES(55,12,'[[6, 7]]',1,1,1.79856642239500522616e+09,'ci-host','fdf5f56ba0be999b1549ea8b14632d99',0,0);
INSERT INTO "shards" VALUES(56,13,'[[4, 5]]',1,1,1.79856644567699527738e+09,'ci-host','000f871915e8e1328e23c3b6b59033bd',0,0);
INSERT INTO "shards" VALUES(57,14,'[[0, 1]]',1,1,1.79856649954501914977e+09,'ci-host',NULL,0,0);
INSERT INTO "shards" VALUES(58,14,'[[1, 2]]',1,1,1.79856650692401766776e+09,'ci-host',NULL,0,0);
CREATE TABLE slowdowns (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project TEXT NOT NULL, 
	branch TEXT, 
	pull_request INTEGER, 
	backend TEXT NOT NULL, 
	suite TEXT NOT NULL, 
	"case" TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	hardware TEXT NOT NULL, 
	check_id INTEGER NOT NULL, 
	"commit" TEXT NOT NULL, 
	finding JSON NOT NULL, 
	resolution TEXT, 
	closed_by TEXT, 
	closed_run INTEGER, 
	closed_at DOUBLE, 
	CONSTRAINT fk_slowdowns_check_id FOREIGN KEY(check_id) REFERENCES checks (id) ON DELETE CASCADE
);
INSERT INTO "slowdowns" VALUES(1,'acme/rt','main',NULL,'toy','timed','sin','5b3c866db67ac6de4bd39e97e6a11028dfe83dfb224d17d4bbdeca6088ecec89','AMD EPYC (family 25, model 1); Linux x86_64',2,'C','{"case": "sin", "backend": "toy", "suite": "timed", "run": 7, "base_run": 5, "base_commit": "A", "base_build": {"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}, "operators": ["Sin"], "ratio": 13.902711506360319, "low": 13.453586665091269, "high": 14.366829607647409, "base_ms": 2.172864000044683, "head_ms": 30.208701335177324, "level_ms": 2.103825, "confirmed_by": "interleaved", "is_drift": false, "is_new": true, "tracked_as": null}',NULL,NULL,NULL,NULL);
INSERT INTO "slowdowns" VALUES(2,'acme/rt','main',NULL,'toy','timed','tan','f63df4cf4b4767ec9c5add5965da23a889d0e17f52f18c5d239607b3bc4e84e8','AMD EPYC (family 25, model 1); Linux x86_64',2,'C','{"case": "tan", "backend": "toy", "suite": "timed", "run": 7, "base_run": 5, "base_commit": "A", "base_build": {"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}, "operators": ["Tan"], "ratio": 14.044704564406194, "low": 13.6397893566877, "high": 14.461640216220571, "base_ms": 2.144246000000294, "head_ms": 30.115301583413853, "level_ms": 2.117481, "confirmed_by": "interleaved", "is_drift": false, "is_new": true, "tracked_as": null}','accepted','ci',NULL,1.79856649321309089656e+09);
CREATE TABLE summaries (
	run_id INTEGER NOT NULL, 
	total JSON NOT NULL, 
	operators JSON NOT NULL, 
	CONSTRAINT pk_summaries PRIMARY KEY (run_id), 
	CONSTRAINT fk_summaries_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "summaries" VALUES(1,'{"direct": {"pass": 5, "wrong": 1}, "disputed": {"wrong": 1}}','{"Abs": {"direct": {"pass": 1, "wrong": 1}}, "Ceil": {"direct": {"pass": 1}}, "Floor": {"direct": {"pass": 1}}, "Neg": {"direct": {"pass": 1}}, "Sign": {"direct": {"pass": 1}}, "Round": {"disputed": {"wrong": 1}}}');
INSERT INTO "summaries" VALUES(2,'{"direct": {"pass": 1}}','{"Abs": {"direct": {"pass": 1}}}');
INSERT INTO "summaries" VALUES(3,'{}','{}');
INSERT INTO "summaries" VALUES(4,'{"direct": {"pass": 5, "wrong": 1}, "disputed": {"unsupported": 1}}','{"Abs": {"direct": {"pass": 1, "wrong": 1}}, "Ceil": {"direct": {"pass": 1}}, "Floor": {"direct": {"pass": 1}}, "Neg": {"direct": {"pass": 1}}, "Sign": {"direct": {"pass": 1}}, "Round": {"disputed": {"unsupported": 1}}}');
INSERT INTO "summaries" VALUES(5,'{"direct": {"pass": 2}}','{"Sin": {"direct": {"pass": 1}}, "Tan": {"direct": {"pass": 1}}}');
INSERT INTO "summaries" VALUES(6,'{"direct": {"wrong": 4, "crash": 1, "pass": 1}, "disputed": {"unsupported": 1}}','{"Abs": {"direct": {"wrong": 2}}, "Ceil": {"direct": {"wrong": 1}}, "Floor": {"direct": {"wrong": 1}}, "Neg": {"direct": {"crash": 1}}, "Sign": {"direct": {"pass": 1}}, "Round": {"disputed": {"unsupported": 1}}}');
INSERT INTO "summaries" VALUES(7,'{"direct": {"pass": 2}}','{"Sin": {"direct": {"pass": 1}}, "Tan": {"direct": {"pass": 1}}}');
INSERT INTO "summaries" VALUES(8,'{"direct": {"wrong": 2, "pass": 1, "crash": 1}}','{"Abs": {"direct": {"wrong": 1}}, "Ceil": {"direct": {"pass": 1}}, "Floor": {"direct": {"wrong": 1}}, "Neg": {"direct": {"crash": 1}}}');
INSERT INTO "summaries" VALUES(9,'{"direct": {"pass": 2}}','{"Sin": {"direct": {"pass": 1}}, "Tan": {"direct": {"pass": 1}}}');
INSERT INTO "summaries" VALUES(10,'{"direct": {"wrong": 2, "crash": 1}}','{"Abs": {"direct": {"wrong": 1}}, "Floor": {"direct": {"wrong": 1}}, "Neg": {"direct": {"crash": 1}}}');
INSERT INTO "summaries" VALUES(11,'{"direct": {"wrong": 2, "pass": 3, "crash": 1}, "disputed": {"unsupported": 1}}','{"Abs": {"direct": {"wrong": 2}}, "Ceil": {"direct": {"pass": 1}}, "Floor": {"direct": {"pass": 1}}, "Neg": {"direct": {"crash": 1}}, "Sign": {"direct": {"pass": 1}}, "Round": {"disputed": {"unsupported": 1}}}');
INSERT INTO "summaries" VALUES(12,'{"direct": {"wrong": 3, "pass": 2, "crash": 1}, "disputed": {"unsupported": 1}}','{"Abs": {"direct": {"wrong": 2}}, "Ceil": {"direct": {"pass": 1}}, "Floor": {"direct": {"pass": 1}}, "Neg": {"direct": {"crash": 1}}, "Sign": {"direct": {"wrong": 1}}, "Round": {"disputed": {"unsupported": 1}}}');
INSERT INTO "summaries" VALUES(13,'{"direct": {"wrong": 1}}','{"Sign": {"direct": {"wrong": 1}}}');
INSERT INTO "summaries" VALUES(14,'{"direct": {"pass": 2}}','{"Sin": {"direct": {"pass": 1}}, "Tan": {"direct": {"pass": 1}}}');
INSERT INTO "summaries" VALUES(15,'{"direct": {"pass": 2}}','{"Sin": {"direct": {"pass": 1}}, "Tan": {"direct": {"pass": 1}}}');
CREATE TABLE texts (
	id INTEGER NOT NULL, 
	text TEXT NOT NULL, 
	CONSTRAINT pk_texts PRIMARY KEY (id)
);
INSERT INTO "texts" VALUES(-9093140617703591864,'{"attempts": 1}');
INSERT INTO "texts" VALUES(-9072302240469689453,'output ''output_0'': 4 of 4 values differ; worst at [1, 1]: got 4.0, expected -3.0 (off by 7, allowed 0.003)');
INSERT INTO "texts" VALUES(-8548954553042335303,'{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAgQAAAoD8AAGBAAACAQA=="}]}}');
INSERT INTO "texts" VALUES(-8539394045225447535,'{"timing": {"steady_ms": 2.117481, "low_ms": 2.097994, "high_ms": 2.150202, "spread": 0.005, "first_ms": 2.1891, "load_ms": 0.0402, "processes": 5, "peak_mb": 0.0}}');
INSERT INTO "texts" VALUES(-8217246201871781143,'output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 0.0, expected -1.0 (off by 1, allowed 0.001)');
INSERT INTO "texts" VALUES(-7995300416081995018,'{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAAAAAAAEAAAABAAAAAAA=="}]}, "attempts": 10}');
INSERT INTO "texts" VALUES(-7012529660233245472,'output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got -1.0, expected -2.0 (off by 1, allowed 0.002)');
INSERT INTO "texts" VALUES(-6598417293561181513,'{"timing": {"steady_ms": 0.016571, "low_ms": 0.016346, "high_ms": 0.017072, "spread": 0.0201, "first_ms": 0.1043, "load_ms": 0.1956, "processes": 5, "peak_mb": 0.0}}');
INSERT INTO "texts" VALUES(-5280156686020868561,'output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 2.5, expected 1.5 (off by 1, allowed 0.0015)');
INSERT INTO "texts" VALUES(-4926035018480095423,'{"stage": "run", "log": "Fatal Python error: Aborted\n\nCurrent thread 0x00007f1b5f03fb80 (most recent call first):\n  File \"/srv/cwd/toy.py\", line 35 in run\n  File \"/opt/opverdict/workers/opverdict/executor/adapters/onnx_backend.py\", line 24 in run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 180 in _run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in <genexpr>\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in _run_all\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 141 in _run_case\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 64 in main\n  File \"/opt/opverdict/workers/opverdict/process/launch.py\", line 32 in <module>\n\nExtension modules: numpy._core._multiarray_umath, numpy.linalg._umath_linalg, google._upb._message (total: 3)", "attempts": 3}');
INSERT INTO "texts" VALUES(-4505945438227766798,'{"stage": "load"}');
INSERT INTO "texts" VALUES(-3916359058920703081,'{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAgQAAAoD8AAGBAAACAQA=="}]}, "attempts": 10}');
INSERT INTO "texts" VALUES(-3689863163160653235,'{"stage": "run", "log": "Fatal Python error: Aborted\n\nCurrent thread 0x00007fda719beb80 (most recent call first):\n  File \"/srv/cwd/toy.py\", line 35 in run\n  File \"/opt/opverdict/workers/opverdict/executor/adapters/onnx_backend.py\", line 24 in run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 180 in _run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in <genexpr>\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in _run_all\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 141 in _run_case\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 64 in main\n  File \"/opt/opverdict/workers/opverdict/process/launch.py\", line 32 in <module>\n\nExtension modules: numpy._core._multiarray_umath, numpy.linalg._umath_linalg, google._upb._message (total: 3)"}');
INSERT INTO "texts" VALUES(-3163515974955518641,'{"stage": "run", "log": "Fatal Python error: Aborted\n\nCurrent thread 0x00007f5da5455b80 (most recent call first):\n  File \"/srv/cwd/toy.py\", line 35 in run\n  File \"/opt/opverdict/workers/opverdict/executor/adapters/onnx_backend.py\", line 24 in run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 180 in _run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in <genexpr>\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in _run_all\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 141 in _run_case\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 64 in main\n  File \"/opt/opverdict/workers/opverdict/process/launch.py\", line 32 in <module>\n\nExtension modules: numpy._core._multiarray_umath, numpy.linalg._umath_linalg, google._upb._message (total: 3)", "attempts": 10}');
INSERT INTO "texts" VALUES(-3010638194499262661,'{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AADAPwAAgD4AACBAAABAQA=="}]}}');
INSERT INTO "texts" VALUES(-2461089625515302420,'{"ratio": {"verdict": "slower", "ratio": 14.044704564406194, "low": 13.6397893566877, "high": 14.461640216220571, "base_ms": 2.144246000000294, "head_ms": 30.115301583413853, "rounds": 5}}');
INSERT INTO "texts" VALUES(-2037022179057433773,'{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAAAAAAAEAAAIBAAAAAwA=="}]}}');
INSERT INTO "texts" VALUES(-1579964027535663269,'{"timing": {"steady_ms": 30.208535, "low_ms": 30.197054, "high_ms": 30.229905, "spread": 0.0002, "first_ms": 30.2157, "load_ms": 0.0741, "processes": 5, "peak_mb": 0.0}}');
INSERT INTO "texts" VALUES(-1562645855095828355,'{"stage": "run", "log": "Fatal Python error: Aborted\n\nCurrent thread 0x00007f699247bb80 (most recent call first):\n  File \"/srv/cwd/toy.py\", line 35 in run\n  File \"/opt/opverdict/workers/opverdict/executor/adapters/onnx_backend.py\", line 24 in run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 180 in _run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in <genexpr>\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in _run_all\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 141 in _run_case\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 64 in main\n  File \"/opt/opverdict/workers/opverdict/process/launch.py\", line 32 in <module>\n\nExtension modules: numpy._core._multiarray_umath, numpy.linalg._umath_linalg, google._upb._message (total: 3)"}');
INSERT INTO "texts" VALUES(354827236949961794,'{"timing": {"steady_ms": 0.02675, "low_ms": 0.016481, "high_ms": 0.031193, "spread": 0.2463, "first_ms": 0.1228, "load_ms": 0.205, "processes": 5, "peak_mb": 0.1}}');
INSERT INTO "texts" VALUES(3129402764065363969,'output ''output_0'': 2 of 4 values differ; worst at [1, 1]: got 3.0, expected -3.0 (off by 6, allowed 0.003)');
INSERT INTO "texts" VALUES(3884263371749179296,'{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAAwAAAAAAAAABAAABAwA=="}]}}');
INSERT INTO "texts" VALUES(3920206029823178222,'{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAgQAAAoD8AAGBAAACAQA=="}]}, "attempts": 3}');
INSERT INTO "texts" VALUES(3967460712013814512,'{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AACAvwAAgD8AAEBAAAAAwA=="}]}, "attempts": 3}');
INSERT INTO "texts" VALUES(4660045742594732053,'while running: the process was killed by SIGABRT (Aborted)');
INSERT INTO "texts" VALUES(5440267262159067911,'{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAAAAAAAEAAAABAAAAAAA=="}]}}');
INSERT INTO "texts" VALUES(5848086136693436232,'output ''output_0'': 1 of 4 values differ; worst at [0, 0]: got -2.0, expected -1.0 (off by 1, allowed 0.001)');
INSERT INTO "texts" VALUES(5895190434039309863,'{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AACAvwAAgD8AAEBAAAAAwA=="}]}, "attempts": 10}');
INSERT INTO "texts" VALUES(6090182795282988833,'{"timing": {"steady_ms": 2.103825, "low_ms": 2.097673, "high_ms": 2.140694, "spread": 0.0029, "first_ms": 2.1248, "load_ms": 0.0359, "processes": 5, "peak_mb": 0.1}}');
INSERT INTO "texts" VALUES(6889869833695898226,'is_compatible() declined the model');
INSERT INTO "texts" VALUES(7254299920325294771,'{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AACAvwAAgD8AAEBAAAAAwA=="}]}}');
INSERT INTO "texts" VALUES(7932783243946515386,'{"ratio": {"verdict": "slower", "ratio": 13.902711506360319, "low": 13.453586665091269, "high": 14.366829607647409, "base_ms": 2.172864000044683, "head_ms": 30.208701335177324, "rounds": 5}}');
INSERT INTO "texts" VALUES(8751701692763473245,'{"timing": {"steady_ms": 30.20048, "low_ms": 30.188147, "high_ms": 30.417967, "spread": 0.0006, "first_ms": 30.2037, "load_ms": 0.0598, "processes": 5, "peak_mb": 0.1}}');
INSERT INTO "texts" VALUES(8936098790560087357,'{"stage": "run", "log": "Fatal Python error: Aborted\n\nCurrent thread 0x00007fbdcde26b80 (most recent call first):\n  File \"/srv/cwd/toy.py\", line 35 in run\n  File \"/opt/opverdict/workers/opverdict/executor/adapters/onnx_backend.py\", line 24 in run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 180 in _run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in <genexpr>\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in _run_all\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 141 in _run_case\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 64 in main\n  File \"/opt/opverdict/workers/opverdict/process/launch.py\", line 32 in <module>\n\nExtension modules: numpy._core._multiarray_umath, numpy.linalg._umath_linalg, google._upb._message (total: 3)"}');
CREATE TABLE timings (
	run_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	steady_ms DOUBLE NOT NULL, 
	low_ms DOUBLE NOT NULL, 
	high_ms DOUBLE NOT NULL, 
	spread DOUBLE NOT NULL, 
	first_ms DOUBLE NOT NULL, 
	load_ms DOUBLE NOT NULL, 
	processes INTEGER NOT NULL, 
	peak_mb DOUBLE, 
	CONSTRAINT pk_timings PRIMARY KEY (run_id, position), 
	CONSTRAINT fk_timings_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "timings" VALUES(5,0,2.103825,2.097673,2.140694,0.0029,2.1248,0.0359,5,0.1);
INSERT INTO "timings" VALUES(5,1,2.117481,2.097994,2.150202,0.005,2.1891,0.0402,5,0.0);
INSERT INTO "timings" VALUES(7,0,30.20048,30.188147,30.417967,0.0006,30.2037,0.0598,5,0.1);
INSERT INTO "timings" VALUES(7,1,30.208535,30.197054,30.229905,0.0002,30.2157,0.0741,5,0.0);
INSERT INTO "timings" VALUES(14,0,0.02675,0.016481,0.031193,0.2463,0.1228,0.205,5,0.1);
INSERT INTO "timings" VALUES(14,1,0.016571,0.016346,0.017072,0.0201,0.1043,0.1956,5,0.0);
INSERT INTO "timings" VALUES(15,0,0.02675,0.016481,0.031193,0.2463,0.1228,0.205,5,0.1);
INSERT INTO "timings" VALUES(15,1,0.016571,0.016346,0.017072,0.0201,0.1043,0.1956,5,0.0);
CREATE TABLE tokens (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	revoked_at DOUBLE, 
	CONSTRAINT pk_tokens PRIMARY KEY (id), 
	CONSTRAINT uq_tokens_digest UNIQUE (digest)
);
INSERT INTO "tokens" VALUES(1,'ci','trigger','364b56c88ba61ce5bf010f055a4913691521d1dc45b14a38186254c04d34d2fb',1.79856613466283893581e+09,NULL);
INSERT INTO "tokens" VALUES(2,'viewer','read','84ec03abd6d853883fac7a76c8b2f06d17d89fbf00af6b9cd0c6919d016c1c6a',1798566137.68918,NULL);
INSERT INTO "tokens" VALUES(3,'host','worker','7045a430a0ca2539947f6b5f5387384440e98b141914147d2d5e952f73fc3c8b',1798566140.95196,NULL);
INSERT INTO "tokens" VALUES(4,'root','admin','9a09f503c1d43a4ff58dbfe963b30d59cb1dd953ad1455250f99e418810f6bd2',1.79856614434709811208e+09,NULL);
INSERT INTO "tokens" VALUES(5,'former','trigger','ac72c5b214592ff93e22e01cd06640c96ecfd343aa8b50adef840117e8f50faa',1.7985661476511509418e+09,1.79856615059717202189e+09);
CREATE TABLE workers (
	id TEXT NOT NULL, 
	status JSON NOT NULL, 
	last_seen DOUBLE NOT NULL, 
	CONSTRAINT pk_workers PRIMARY KEY (id)
);
INSERT INTO "workers" VALUES('ci-host-82adc5dc','{"id": "ci-host-82adc5dc", "host": "ci-host", "version": "0.1.0", "backends": [{"name": "toy", "slots": 2, "busy": 0, "allow_builds": true, "devices": [], "environment": {}, "fault": null}], "is_leaving": true}',1.79856649972498130801e+09);
CREATE INDEX ix_checks_branch ON checks (project, branch, id);
CREATE INDEX ix_checks_commit ON checks (project, "commit");
CREATE INDEX ix_checks_state ON checks (state);
CREATE INDEX ix_alerts_check ON alerts (check_id);
CREATE INDEX ix_cases_name ON cases (name);
CREATE INDEX ix_regressions_check ON regressions (check_id);
CREATE INDEX ix_regressions_open ON regressions (resolution, project);
CREATE INDEX ix_runs_check ON runs (check_id);
CREATE INDEX ix_runs_latest ON runs (suite, backend, id);
CREATE INDEX ix_runs_state ON runs (state);
CREATE INDEX ix_slowdowns_check ON slowdowns (check_id);
CREATE INDEX ix_slowdowns_line ON slowdowns (project, backend, suite);
CREATE INDEX ix_deliveries_alert ON deliveries (alert_id);
CREATE INDEX ix_deliveries_check ON deliveries (check_id);
CREATE INDEX ix_deliveries_held ON deliveries (held_until);
CREATE INDEX ix_deliveries_state ON deliveries (state, destination);
CREATE INDEX ix_deliveries_topic ON deliveries (topic);
CREATE INDEX ix_results_flaky ON results (run_id, position, flaky) WHERE flaky = 1;
CREATE INDEX ix_shards_claim ON shards (run_id, is_done);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',15);
INSERT INTO "sqlite_sequence" VALUES('shards',59);
INSERT INTO "sqlite_sequence" VALUES('checks',5);
INSERT INTO "sqlite_sequence" VALUES('regressions',4);
INSERT INTO "sqlite_sequence" VALUES('slowdowns',2);
INSERT INTO "sqlite_sequence" VALUES('alerts',3);
INSERT INTO "sqlite_sequence" VALUES('deliveries',3);
COMMIT;
