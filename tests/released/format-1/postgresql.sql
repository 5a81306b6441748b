SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);


CREATE TABLE public.alerts (
    id integer NOT NULL,
    uuid text NOT NULL,
    check_id integer NOT NULL,
    notice json NOT NULL,
    created_at double precision NOT NULL
);


CREATE SEQUENCE public.alerts_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.alerts_id_seq OWNED BY public.alerts.id;


CREATE TABLE public.cases (
    pack_id integer NOT NULL,
    "position" integer NOT NULL,
    name text NOT NULL,
    digest text NOT NULL,
    operators json NOT NULL,
    opset integer,
    dtypes json NOT NULL,
    expanded boolean NOT NULL,
    disputed text,
    supporting json NOT NULL,
    version integer,
    dtype text,
    attributes text,
    origin text
);


CREATE TABLE public.checks (
    id integer NOT NULL,
    project text NOT NULL,
    commit text NOT NULL,
    branch text,
    pull_request integer,
    merge_base text,
    backends json NOT NULL,
    suites json NOT NULL,
    build json NOT NULL,
    is_planned boolean NOT NULL,
    state text NOT NULL,
    conclusion text,
    reason text,
    findings json NOT NULL,
    idempotency_key text,
    request_digest text,
    created_at double precision NOT NULL,
    finished_at double precision
);


CREATE SEQUENCE public.checks_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.checks_id_seq OWNED BY public.checks.id;


CREATE TABLE public.commits (
    project text NOT NULL,
    sha text NOT NULL,
    parents json NOT NULL
);


CREATE TABLE public.deliveries (
    id integer NOT NULL,
    uuid text NOT NULL,
    check_id integer NOT NULL,
    alert_id integer,
    destination text NOT NULL,
    label text NOT NULL,
    topic text,
    payload json NOT NULL,
    state text NOT NULL,
    attempts integer NOT NULL,
    error text,
    queued_at double precision NOT NULL,
    due_at double precision NOT NULL,
    held_until double precision
);


CREATE SEQUENCE public.deliveries_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.deliveries_id_seq OWNED BY public.deliveries.id;


CREATE TABLE public.flaky_cases (
    check_id integer NOT NULL,
    backend text NOT NULL,
    suite text NOT NULL,
    "case" text NOT NULL
);


CREATE TABLE public.known_builds (
    project text NOT NULL,
    commit text NOT NULL,
    build json NOT NULL,
    created_at double precision NOT NULL
);


CREATE TABLE public.packs (
    id integer NOT NULL,
    digest text NOT NULL,
    case_count integer NOT NULL,
    built_with json NOT NULL,
    problems json NOT NULL
);


CREATE SEQUENCE public.packs_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.packs_id_seq OWNED BY public.packs.id;


CREATE TABLE public.pushed_suites (
    name text NOT NULL,
    pack_id integer NOT NULL
);


CREATE TABLE public.regressions (
    id integer NOT NULL,
    project text NOT NULL,
    branch text,
    pull_request integer,
    backend text NOT NULL,
    suite text NOT NULL,
    "case" text NOT NULL,
    check_id integer NOT NULL,
    commit text NOT NULL,
    finding json NOT NULL,
    good_rank integer NOT NULL,
    opened_at double precision NOT NULL,
    resolution text,
    closed_by text,
    closed_at double precision,
    note text,
    ticket text,
    acknowledged_by text,
    acknowledged_at double precision
);


CREATE SEQUENCE public.regressions_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.regressions_id_seq OWNED BY public.regressions.id;


CREATE TABLE public.results (
    run_id integer NOT NULL,
    "position" integer NOT NULL,
    message_id bigint,
    details_id bigint,
    load_ms double precision,
    run_ms double precision,
    max_error double precision,
    outcome smallint NOT NULL,
    flaky boolean NOT NULL
);


CREATE TABLE public.runs (
    id integer NOT NULL,
    backend text NOT NULL,
    suite text NOT NULL,
    pack_id integer NOT NULL,
    state text NOT NULL,
    reason text,
    environment json NOT NULL,
    selection json NOT NULL,
    options json NOT NULL,
    is_standard boolean NOT NULL,
    is_timed boolean NOT NULL,
    check_id integer,
    build json NOT NULL,
    probe text,
    total integer NOT NULL,
    done integer NOT NULL,
    owner text,
    owner_until double precision,
    created_at double precision NOT NULL,
    started_at double precision,
    finished_at double precision
);


CREATE SEQUENCE public.runs_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.runs_id_seq OWNED BY public.runs.id;


CREATE TABLE public.sessions (
    digest text NOT NULL,
    token_id integer NOT NULL,
    expires_at double precision NOT NULL
);


CREATE TABLE public.shards (
    id integer NOT NULL,
    run_id integer NOT NULL,
    spans json NOT NULL,
    is_done boolean NOT NULL,
    attempt integer NOT NULL,
    lease_until double precision NOT NULL,
    host text,
    ticket text,
    failures integer NOT NULL,
    is_excused boolean NOT NULL
);


CREATE SEQUENCE public.shards_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.shards_id_seq OWNED BY public.shards.id;


CREATE TABLE public.slowdowns (
    id integer NOT NULL,
    project text NOT NULL,
    branch text,
    pull_request integer,
    backend text NOT NULL,
    suite text NOT NULL,
    "case" text NOT NULL,
    digest text NOT NULL,
    hardware text NOT NULL,
    check_id integer NOT NULL,
    commit text NOT NULL,
    finding json NOT NULL,
    resolution text,
    closed_by text,
    closed_run integer,
    closed_at double precision
);


CREATE SEQUENCE public.slowdowns_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.slowdowns_id_seq OWNED BY public.slowdowns.id;


CREATE TABLE public.summaries (
    run_id integer NOT NULL,
    total json NOT NULL,
    operators json NOT NULL
);


CREATE TABLE public.texts (
    id bigint NOT NULL,
    text text NOT NULL
);


CREATE TABLE public.timings (
    run_id integer NOT NULL,
    "position" integer NOT NULL,
    steady_ms double precision NOT NULL,
    low_ms double precision NOT NULL,
    high_ms double precision NOT NULL,
    spread double precision NOT NULL,
    first_ms double precision NOT NULL,
    load_ms double precision NOT NULL,
    processes integer NOT NULL,
    peak_mb double precision
);


CREATE TABLE public.tokens (
    id integer NOT NULL,
    name text NOT NULL,
    scope text NOT NULL,
    digest text NOT NULL,
    created_at double precision NOT NULL,
    revoked_at double precision
);


CREATE SEQUENCE public.tokens_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.tokens_id_seq OWNED BY public.tokens.id;


CREATE TABLE public.workers (
    id text NOT NULL,
    status json NOT NULL,
    last_seen double precision NOT NULL
);


ALTER TABLE ONLY public.alerts ALTER COLUMN id SET DEFAULT nextval('public.alerts_id_seq'::regclass);


ALTER TABLE ONLY public.checks ALTER COLUMN id SET DEFAULT nextval('public.checks_id_seq'::regclass);


ALTER TABLE ONLY public.deliveries ALTER COLUMN id SET DEFAULT nextval('public.deliveries_id_seq'::regclass);


ALTER TABLE ONLY public.packs ALTER COLUMN id SET DEFAULT nextval('public.packs_id_seq'::regclass);


ALTER TABLE ONLY public.regressions ALTER COLUMN id SET DEFAULT nextval('public.regressions_id_seq'::regclass);


ALTER TABLE ONLY public.runs ALTER COLUMN id SET DEFAULT nextval('public.runs_id_seq'::regclass);


ALTER TABLE ONLY public.shards ALTER COLUMN id SET DEFAULT nextval('public.shards_id_seq'::regclass);


ALTER TABLE ONLY public.slowdowns ALTER COLUMN id SET DEFAULT nextval('public.slowdowns_id_seq'::regclass);


ALTER TABLE ONLY public.tokens ALTER COLUMN id SET DEFAULT nextval('public.tokens_id_seq'::regclass);


INSERT INTO public.alembic_version VALUES
	('0001');


INSERT INTO public.alerts VALUES
	(1, '749db1cd-3690-43df-a6ce-5205cf38fa70', 2, '{"kind": "regression", "gist": "3 regressions, 2 slowdowns", "title": "3 regressions, 2 slowdowns: acme/rt at C on main", "check": 2, "project": "acme/rt", "commit": "C", "branch": "main", "pull_request": null, "conclusion": "failure", "url": "/checks/2", "sections": [{"name": "regressions", "title": "Regressions", "entries": [{"headline": "1 now crash on `toy`: `Neg`", "remarks": ["Cases: `neg`", "Blame: the commit.", "First bad commit: `B`; last good: `A`", "Confirmed by 10 more attempts."], "message": "while running: the process was killed by SIGABRT (Aborted)", "cases": ["neg"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "B", "url": "/diff?base=4&head=6", "reproduce": "opverdict run ops -e toy --wheel toy_build-2.0-py3-none-any.whl -n neg"}, {"headline": "1 now wrong on `toy`: `Abs`", "remarks": ["Cases: `abs`", "Blame: the commit.", "First bad commit: `B`; last good: `A`", "Confirmed by 10 more attempts."], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 2.5, expected 1.5 (off by 1, allowed 0.0015)", "cases": ["abs"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "B", "url": "/diff?base=4&head=6", "reproduce": "opverdict run ops -e toy --wheel toy_build-2.0-py3-none-any.whl -n abs"}, {"headline": "1 now wrong on `toy`: `Floor`", "remarks": ["Cases: `floor`", "Blame: the commit.", "First bad commit: `B`; last good: `A`", "Confirmed by 10 more attempts."], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got -1.0, expected -2.0 (off by 1, allowed 0.002)", "cases": ["floor"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "B", "url": "/diff?base=4&head=6", "reproduce": "opverdict run ops -e toy --wheel toy_build-2.0-py3-none-any.whl -n floor"}], "omitted": 0}, {"name": "slowdowns", "title": "Slowdowns", "entries": [{"headline": "1 now 1,307% slower on `toy`: `Sin`", "remarks": ["Case `sin`: 2.17 \u2192 30.6 ms, ratio 14.07 (13.46 to 14.70)", "Compared with `A`.", "Confirmed by timing the two builds in turns."], "message": "", "cases": ["sin"], "case_count": 1, "backends": ["toy"], "blame": null, "first_bad": null, "url": "/diff?base=5&head=7", "reproduce": "opverdict bench timed -e toy -e toy --base-wheel toy_build-1.0-py3-none-any.whl --wheel toy_build-2.0-py3-none-any.whl -n sin"}, {"headline": "1 now 1,285% slower on `toy`: `Tan`", "remarks": ["Case `tan`: 2.16 \u2192 29.9 ms, ratio 13.85 (12.35 to 15.55)", "Compared with `A`.", "Confirmed by timing the two builds in turns."], "message": "", "cases": ["tan"], "case_count": 1, "backends": ["toy"], "blame": null, "first_bad": null, "url": "/diff?base=5&head=7", "reproduce": "opverdict bench timed -e toy -e toy --base-wheel toy_build-1.0-py3-none-any.whl --wheel toy_build-2.0-py3-none-any.whl -n tan"}], "omitted": 0}], "notes": ["Also, 1 flaky case: `ceil`"]}', 1798566844.770389),
	(2, 'af44459b-e9d7-4d05-83c6-3c373b6a03fa', 3, '{"kind": "recovery", "gist": "1 recovered case", "title": "1 recovered case: acme/rt at D on main", "check": 3, "project": "acme/rt", "commit": "D", "branch": "main", "pull_request": null, "conclusion": "success", "url": "/checks/3", "sections": [{"name": "recovered", "title": "Recovered", "entries": [{"headline": "1 now pass on `toy`: `Floor`", "remarks": ["Cases: `floor`", "Failing since `B`."], "message": "", "cases": ["floor"], "case_count": 1, "backends": ["toy"], "blame": null, "first_bad": "B", "url": "/diff?base=6&head=11", "reproduce": null}], "omitted": 0}], "notes": []}', 1798566859.545319),
	(3, '66830847-097e-4bf1-9171-2df37acfd9d1', 4, '{"kind": "regression", "gist": "1 regression", "title": "1 regression: acme/rt at P on pull request 7", "check": 4, "project": "acme/rt", "commit": "P", "branch": "sign", "pull_request": 7, "conclusion": "failure", "url": "/checks/4", "sections": [{"name": "regressions", "title": "Regressions", "entries": [{"headline": "1 now wrong on `toy`: `Sign`", "remarks": ["Cases: `sign`", "Blame: the commit.", "First bad commit: `P`; last good: `D`", "Confirmed by 10 more attempts."], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 0.0, expected -1.0 (off by 1, allowed 0.001)", "cases": ["sign"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "P", "url": "/diff?base=11&head=12", "reproduce": "opverdict run ops -e toy --wheel toy_build-4.0-py3-none-any.whl -n sign"}], "omitted": 0}], "notes": []}', 1798566900.798441);


INSERT INTO public.cases VALUES
	(1, 0, 'abs', '5037a92e9739689c0a3ebe24f7706c688ab152632cec1fd12c78ca4563c47cac', '["Abs"]', 13, '["float32"]', false, NULL, '[]', 13, 'float32', '{}', NULL),
	(1, 1, 'ceil', '9e82100f4252a5ce6250f2372d3c6d63d3a62f262ba723ac287385eb4f537d8b', '["Ceil"]', 13, '["float32"]', false, NULL, '[]', 13, 'float32', '{}', NULL),
	(1, 2, 'floor', '8dc4dc4c7534955d228ab7fd2837f99370679f00ae5b3ebd422171c0cb2461d3', '["Floor"]', 13, '["float32"]', false, NULL, '[]', 13, 'float32', '{}', NULL),
	(1, 3, 'neg', '192ed93c6185b085455e5971c19645be00b5e5655284b8eb3bb7ab540c549820', '["Neg"]', 13, '["float32"]', false, NULL, '[]', 13, 'float32', '{}', NULL),
	(1, 4, 'sign', '4b6ee9593a1efc30a37a03ad391da0f459c6f6d7e9289abb21fb28645a6d1693', '["Sign"]', 13, '["float32"]', false, NULL, '[]', 13, 'float32', '{}', NULL),
	(1, 5, 'mistaken', 'a2df6844fee10d55e74dd9c64d22d98e989987a4717e5e9f8506562d6bdc6234', '["Abs"]', 13, '["float32"]', false, NULL, '[]', 13, 'float32', '{}', NULL),
	(1, 6, 'round', '7bb9a98ae55c6c10115cf85c48e896917c23c130b51a0f6f2a6b76e4cbff4218', '["Round"]', 22, '["float32"]', false, 'Nobody rounds like that', '[]', 22, 'float32', '{}', NULL),
	(2, 0, 'sin', '5b3c866db67ac6de4bd39e97e6a11028dfe83dfb224d17d4bbdeca6088ecec89', '["Sin"]', 22, '["float32"]', false, NULL, '[]', 22, 'float32', '{}', NULL),
	(2, 1, 'tan', 'f63df4cf4b4767ec9c5add5965da23a889d0e17f52f18c5d239607b3bc4e84e8', '["Tan"]', 22, '["float32"]', false, NULL, '[]', 22, 'float32', '{}', NULL);


INSERT INTO public.checks VALUES
	(1, 'acme/rt', 'A', 'main', NULL, NULL, '["toy"]', '["ops", "timed"]', '{"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}', true, 'finished', 'success', NULL, '{"baselines": [{"backend": "toy", "suite": "ops", "run": 4, "base_run": null, "base_check": null, "base_commit": null, "relation": null, "environment": [], "fixed": 0, "vanished": [], "level_runs": []}, {"backend": "toy", "suite": "timed", "run": 5, "base_run": null, "base_check": null, "base_commit": null, "relation": null, "environment": [], "fixed": 0, "vanished": [], "level_runs": []}], "regressions": [], "environmental": [], "flaky": [], "new_failures": [], "fail_on_new": true, "recovered": [], "slowdowns": [], "recovered_speed": [], "broken": []}', 'd0490daf8a972728d6afe4de1ef560d5fcf4a5d188e2f90e70bb20d5ac449802', '17976942216af6a5b2d38ca162e102655d3b73239e2fa2466732141282d43eaa', 1798566611.747546, 1798566655.271988),
	(4, 'acme/rt', 'P', 'sign', 7, 'D', '["toy"]', '["ops"]', '{"wheels": ["300d14f7ed481212d99f9b6a53c6010fd32f9411b09d385e2de16e3cc44584d2"]}', true, 'finished', 'failure', NULL, '{"baselines": [{"backend": "toy", "suite": "ops", "run": 12, "base_run": 11, "base_check": 3, "base_commit": "D", "relation": "merge base", "environment": [{"name": "toy", "base": "3.0", "head": "4.0"}], "fixed": 0, "vanished": [], "level_runs": []}], "regressions": [{"case": "sign", "backend": "toy", "suite": "ops", "run": 12, "base_run": 11, "base": "pass", "head": "wrong", "operators": ["Sign"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 0.0, expected -1.0 (off by 1, allowed 0.001)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "D", "first_bad": "P", "untested": []}], "environmental": [], "flaky": [], "new_failures": [], "fail_on_new": true, "recovered": [], "slowdowns": [], "recovered_speed": [], "broken": []}', 'a7f3efc91c9b65e5830dfe5229ad49229cb7dc90ab8707e8e98119580d721b1b', 'c5b59c7a719d1b3249b67e8374c506835c70e2ec240e45e1c1386f76cabdbae0', 1798566862.571442, 1798566900.786298),
	(2, 'acme/rt', 'C', 'main', NULL, NULL, '["toy"]', '["ops", "timed"]', '{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}', true, 'finished', 'failure', NULL, '{"baselines": [{"backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base_check": 1, "base_commit": "A", "relation": "ancestor", "environment": [{"name": "toy", "base": "1.0", "head": "2.0"}], "fixed": 0, "vanished": [], "level_runs": []}, {"backend": "toy", "suite": "timed", "run": 7, "base_run": 5, "base_check": 1, "base_commit": "A", "relation": "ancestor", "environment": [{"name": "toy", "base": "1.0", "head": "2.0"}], "fixed": 0, "vanished": [], "level_runs": [5]}], "regressions": [{"case": "abs", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "wrong", "operators": ["Abs"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 2.5, expected 1.5 (off by 1, allowed 0.0015)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}, {"case": "floor", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "wrong", "operators": ["Floor"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got -1.0, expected -2.0 (off by 1, allowed 0.002)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}, {"case": "neg", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "crash", "operators": ["Neg"], "message": "while running: the process was killed by SIGABRT (Aborted)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}], "environmental": [], "flaky": [{"case": "ceil", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "wrong", "operators": ["Ceil"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 0.0, expected -1.0 (off by 1, allowed 0.001)", "is_new": true, "attempts": 1, "blame": "commit", "last_good": null, "first_bad": null, "untested": []}], "new_failures": [], "fail_on_new": true, "recovered": [], "slowdowns": [{"case": "sin", "backend": "toy", "suite": "timed", "run": 7, "base_run": 5, "base_commit": "A", "base_build": {"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}, "operators": ["Sin"], "ratio": 14.066980764938414, "low": 13.46257059346144, "high": 14.698526293132645, "base_ms": 2.1719369999573246, "head_ms": 30.55259600105773, "level_ms": 2.132318, "confirmed_by": "interleaved", "is_drift": false, "is_new": true, "tracked_as": 1}, {"case": "tan", "backend": "toy", "suite": "timed", "run": 7, "base_run": 5, "base_commit": "A", "base_build": {"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}, "operators": ["Tan"], "ratio": 13.854979900125318, "low": 12.347190703584799, "high": 15.546894240253703, "base_ms": 2.1563779999951294, "head_ms": 29.876573847004952, "level_ms": 2.107962, "confirmed_by": "interleaved", "is_drift": false, "is_new": true, "tracked_as": 2}], "recovered_speed": [], "broken": []}', '4b531c474be47b1ceed733ce59a6ef510ecb810c680b7ac43158c6a2e9faf280', 'de7e79d1beff35d2fa5bfd2d7eb9785562d93cda61c55789dfa60928351c41ba', 1798566662.509803, 1798566844.762881),
	(3, 'acme/rt', 'D', 'main', NULL, NULL, '["toy"]', '["ops"]', '{"wheels": ["7cf881f8b697b8e6d33147db086b90169c185ede10fe5e1e8a559bd99a3bd913"]}', true, 'finished', 'success', NULL, '{"baselines": [{"backend": "toy", "suite": "ops", "run": 11, "base_run": 6, "base_check": 2, "base_commit": "C", "relation": "ancestor", "environment": [{"name": "toy", "base": "2.0", "head": "3.0"}], "fixed": 2, "vanished": [], "level_runs": []}], "regressions": [], "environmental": [], "flaky": [], "new_failures": [], "fail_on_new": true, "recovered": [{"case": "floor", "backend": "toy", "suite": "ops", "run": 11, "base_run": 6, "base": "wrong", "head": "pass", "operators": ["Floor"], "message": "", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}], "slowdowns": [], "recovered_speed": [], "broken": []}', '8fcb72b1a03a29d88c44d306fe972262e74f787ddb9d8718b4ebc75fb476ebd8', 'ea5f15bbd4963a2b93c7b0a32c55932f73cf8e3bc7fbaaf9ff2082200d8213d2', 1798566848.076624, 1798566859.537961),
	(5, 'acme/npu', 'N', 'main', NULL, NULL, '["reference"]', '["timed"]', '{}', true, 'finished', 'success', NULL, '{"baselines": [{"backend": "reference", "suite": "timed", "run": 15, "base_run": null, "base_check": null, "base_commit": null, "relation": null, "environment": [], "fixed": 0, "vanished": [], "level_runs": []}], "regressions": [], "environmental": [], "flaky": [], "new_failures": [], "fail_on_new": false, "recovered": [], "slowdowns": [], "recovered_speed": [], "broken": []}', 'aaa5e80fd8815ed4977057e6d7bd88fcf5b5c82aaaed5623da692fb13f0e52f9', '2abaa5d5c74f957fe7934043973248c04698fe629eca9f8c6025d0284e0559b4', 1798566953.336454, 1798566953.52103);


INSERT INTO public.commits VALUES
	('acme/rt', 'B', '["A"]'),
	('acme/rt', 'C', '["B"]'),
	('acme/rt', 'D', '["C"]'),
	('acme/rt', 'P', '["D"]');


INSERT INTO public.deliveries VALUES
	(1, '4a3664e7-5a69-40cb-8690-e99e8908d91a', 2, 1, '186e7461d440b0ad832f8e3a0c03ed88be0087980b9e39fe76d72a80ec0a62ed', 'alerts.webhooks.0', NULL, '{"kind": "regression", "gist": "3 regressions, 2 slowdowns", "title": "3 regressions, 2 slowdowns: acme/rt at C on main", "check": 2, "project": "acme/rt", "commit": "C", "branch": "main", "pull_request": null, "conclusion": "failure", "url": "/checks/2", "sections": [{"name": "regressions", "title": "Regressions", "entries": [{"headline": "1 now crash on `toy`: `Neg`", "remarks": ["Cases: `neg`", "Blame: the commit.", "First bad commit: `B`; last good: `A`", "Confirmed by 10 more attempts."], "message": "while running: the process was killed by SIGABRT (Aborted)", "cases": ["neg"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "B", "url": "/diff?base=4&head=6", "reproduce": "opverdict run ops -e toy --wheel toy_build-2.0-py3-none-any.whl -n neg"}, {"headline": "1 now wrong on `toy`: `Abs`", "remarks": ["Cases: `abs`", "Blame: the commit.", "First bad commit: `B`; last good: `A`", "Confirmed by 10 more attempts."], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 2.5, expected 1.5 (off by 1, allowed 0.0015)", "cases": ["abs"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "B", "url": "/diff?base=4&head=6", "reproduce": "opverdict run ops -e toy --wheel toy_build-2.0-py3-none-any.whl -n abs"}, {"headline": "1 now wrong on `toy`: `Floor`", "remarks": ["Cases: `floor`", "Blame: the commit.", "First bad commit: `B`; last good: `A`", "Confirmed by 10 more attempts."], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got -1.0, expected -2.0 (off by 1, allowed 0.002)", "cases": ["floor"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "B", "url": "/diff?base=4&head=6", "reproduce": "opverdict run ops -e toy --wheel toy_build-2.0-py3-none-any.whl -n floor"}], "omitted": 0}, {"name": "slowdowns", "title": "Slowdowns", "entries": [{"headline": "1 now 1,307% slower on `toy`: `Sin`", "remarks": ["Case `sin`: 2.17 \u2192 30.6 ms, ratio 14.07 (13.46 to 14.70)", "Compared with `A`.", "Confirmed by timing the two builds in turns."], "message": "", "cases": ["sin"], "case_count": 1, "backends": ["toy"], "blame": null, "first_bad": null, "url": "/diff?base=5&head=7", "reproduce": "opverdict bench timed -e toy -e toy --base-wheel toy_build-1.0-py3-none-any.whl --wheel toy_build-2.0-py3-none-any.whl -n sin"}, {"headline": "1 now 1,285% slower on `toy`: `Tan`", "remarks": ["Case `tan`: 2.16 \u2192 29.9 ms, ratio 13.85 (12.35 to 15.55)", "Compared with `A`.", "Confirmed by timing the two builds in turns."], "message": "", "cases": ["tan"], "case_count": 1, "backends": ["toy"], "blame": null, "first_bad": null, "url": "/diff?base=5&head=7", "reproduce": "opverdict bench timed -e toy -e toy --base-wheel toy_build-1.0-py3-none-any.whl --wheel toy_build-2.0-py3-none-any.whl -n tan"}], "omitted": 0}], "notes": ["Also, 1 flaky case: `ceil`"]}', 'delivered', 1, NULL, 1798566844.780292, 1798566845.106926, NULL),
	(2, '3ce6092c-55a7-4c95-93f6-d30cc41f9e3f', 3, 2, '186e7461d440b0ad832f8e3a0c03ed88be0087980b9e39fe76d72a80ec0a62ed', 'alerts.webhooks.0', NULL, '{"kind": "recovery", "gist": "1 recovered case", "title": "1 recovered case: acme/rt at D on main", "check": 3, "project": "acme/rt", "commit": "D", "branch": "main", "pull_request": null, "conclusion": "success", "url": "/checks/3", "sections": [{"name": "recovered", "title": "Recovered", "entries": [{"headline": "1 now pass on `toy`: `Floor`", "remarks": ["Cases: `floor`", "Failing since `B`."], "message": "", "cases": ["floor"], "case_count": 1, "backends": ["toy"], "blame": null, "first_bad": "B", "url": "/diff?base=6&head=11", "reproduce": null}], "omitted": 0}], "notes": []}', 'delivered', 1, NULL, 1798566859.5597, 1798566859.70949, NULL),
	(3, 'd89dc12e-350b-468f-888a-2203b0da1fc8', 4, 3, '186e7461d440b0ad832f8e3a0c03ed88be0087980b9e39fe76d72a80ec0a62ed', 'alerts.webhooks.0', NULL, '{"kind": "regression", "gist": "1 regression", "title": "1 regression: acme/rt at P on pull request 7", "check": 4, "project": "acme/rt", "commit": "P", "branch": "sign", "pull_request": 7, "conclusion": "failure", "url": "/checks/4", "sections": [{"name": "regressions", "title": "Regressions", "entries": [{"headline": "1 now wrong on `toy`: `Sign`", "remarks": ["Cases: `sign`", "Blame: the commit.", "First bad commit: `P`; last good: `D`", "Confirmed by 10 more attempts."], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 0.0, expected -1.0 (off by 1, allowed 0.001)", "cases": ["sign"], "case_count": 1, "backends": ["toy"], "blame": "commit", "first_bad": "P", "url": "/diff?base=11&head=12", "reproduce": "opverdict run ops -e toy --wheel toy_build-4.0-py3-none-any.whl -n sign"}], "omitted": 0}], "notes": []}', 'failed', 1, 'it answered HTTP 400', 1798566900.806062, 1798566901.011653, NULL);


INSERT INTO public.flaky_cases VALUES
	(2, 'toy', 'ops', 'ceil');


INSERT INTO public.known_builds VALUES
	('acme/rt', 'A', '{"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}', 1798566611.743712),
	('acme/rt', 'B', '{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}', 1798566659.719405),
	('acme/rt', 'C', '{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}', 1798566662.503616),
	('acme/rt', 'D', '{"wheels": ["7cf881f8b697b8e6d33147db086b90169c185ede10fe5e1e8a559bd99a3bd913"]}', 1798566848.072598),
	('acme/rt', 'P', '{"wheels": ["300d14f7ed481212d99f9b6a53c6010fd32f9411b09d385e2de16e3cc44584d2"]}', 1798566862.570158);


INSERT INTO public.packs VALUES
	(1, 'ba80986162bea7abb01f5a1ddd0001519dd269a2fba02e127a1840465b86ebe5', 7, '{"onnx": "1.24.0", "numpy": "2.4.6", "ml_dtypes": "0.7.0"}', '[]'),
	(2, '56bbdf56d570ca2631b447e2340305621cf93c7c4f58d1f178517197214ac301', 2, '{"onnx": "1.24.0", "numpy": "2.4.6", "ml_dtypes": "0.7.0"}', '[]');


INSERT INTO public.pushed_suites VALUES
	('ops', 1);


INSERT INTO public.regressions VALUES
	(1, 'acme/rt', 'main', NULL, 'toy', 'ops', 'abs', 2, 'B', '{"case": "abs", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "wrong", "operators": ["Abs"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 2.5, expected 1.5 (off by 1, allowed 0.0015)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}', 2, 1798566844.707672, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(2, 'acme/rt', 'main', NULL, 'toy', 'ops', 'floor', 2, 'B', '{"case": "floor", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "wrong", "operators": ["Floor"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got -1.0, expected -2.0 (off by 1, allowed 0.002)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}', 2, 1798566844.707698, 'fixed', 'D', 1798566859.516448, NULL, NULL, NULL, NULL),
	(4, 'acme/rt', 'sign', 7, 'toy', 'ops', 'sign', 4, 'P', '{"case": "sign", "backend": "toy", "suite": "ops", "run": 12, "base_run": 11, "base": "pass", "head": "wrong", "operators": ["Sign"], "message": "output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 0.0, expected -1.0 (off by 1, allowed 0.001)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "D", "first_bad": "P", "untested": []}', 2, 1798566900.76754, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(3, 'acme/rt', 'main', NULL, 'toy', 'ops', 'neg', 2, 'B', '{"case": "neg", "backend": "toy", "suite": "ops", "run": 6, "base_run": 4, "base": "pass", "head": "crash", "operators": ["Neg"], "message": "while running: the process was killed by SIGABRT (Aborted)", "is_new": true, "attempts": 10, "blame": "commit", "last_good": "A", "first_bad": "B", "untested": []}', 2, 1798566844.707713, NULL, NULL, NULL, 'Mended upstream – soon', 'BUG-2', 'ci', 1798566953.926107);


INSERT INTO public.results VALUES
	(1, 0, NULL, NULL, 1.1676, 0.2293, NULL, 0, false),
	(1, 1, NULL, NULL, 0.8356, 0.1274, NULL, 0, false),
	(1, 2, NULL, NULL, 1.1582, 0.1977, NULL, 0, false),
	(1, 3, NULL, NULL, 1.1391, 0.1596, NULL, 0, false),
	(1, 4, NULL, NULL, 1.0544, 0.1202, NULL, 0, false),
	(1, 6, 5848086136693436232, 3884263371749179296, 1.0614, 0.1283, 1, 2, false),
	(1, 5, 3129402764065363969, -3010638194499262661, 1.0332, 0.127, 6, 2, false),
	(2, 0, NULL, NULL, 0.6741, 0.1606, NULL, 0, false),
	(4, 0, NULL, NULL, 0.1128, 0.0482, NULL, 0, false),
	(4, 1, NULL, NULL, 0.0994, 0.0517, NULL, 0, false),
	(4, 2, NULL, NULL, 0.1116, 0.0728, NULL, 0, false),
	(4, 3, NULL, NULL, 0.1053, 0.075, NULL, 0, false),
	(4, 4, NULL, NULL, 0.1144, 0.0922, NULL, 0, false),
	(4, 5, 3129402764065363969, -3010638194499262661, 0.1023, 0.0572, 6, 2, false),
	(4, 6, 6889869833695898226, -4505945438227766798, NULL, NULL, NULL, 3, false),
	(5, 0, NULL, 7774913993019419399, 0.0782, 2.1849, NULL, 0, false),
	(5, 1, NULL, 2257677875642827476, 0.0757, 2.1562, NULL, 0, false),
	(6, 0, -5280156686020868561, -8548954553042335303, 0.0911, 0.0791, 1, 2, false),
	(6, 2, -7012529660233245472, 7254299920325294771, 0.0886, 0.0576, 1, 2, false),
	(6, 4, NULL, NULL, 0.087, 0.0647, NULL, 0, false),
	(6, 5, -9072302240469689453, -8548954553042335303, 0.088, 0.0509, 7, 2, false),
	(6, 6, 6889869833695898226, -4505945438227766798, NULL, NULL, NULL, 3, false),
	(6, 3, 4660045742594732053, -88978449026206954, 0.0349, NULL, NULL, 5, false),
	(7, 0, NULL, 5622815760884940297, 0.0692, 30.1756, NULL, 0, false),
	(7, 1, NULL, 7851486347483102602, 0.091, 32.8337, NULL, 0, false),
	(8, 1, NULL, -9093140617703591864, 0.0459, 0.1057, NULL, 0, false),
	(8, 0, -5280156686020868561, -3916359058920703081, 0.0252, 0.018, 1, 2, false),
	(8, 2, -7012529660233245472, 5895190434039309863, 0.0734, 0.0454, 1, 2, false),
	(8, 3, 4660045742594732053, 1383706229785808519, 0.0572, NULL, NULL, 5, false),
	(9, 0, NULL, 5210466923590084886, 0.031, 30.2845, NULL, 0, false),
	(9, 1, NULL, -433160513713288953, 0.1008, 30.2006, NULL, 0, false),
	(10, 2, -7012529660233245472, 3967460712013814512, 0.0249, 0.0219, 1, 2, false),
	(10, 0, -5280156686020868561, 3920206029823178222, 0.0701, 0.0358, 1, 2, false),
	(10, 3, 4660045742594732053, 9051307763472276401, 0.0463, NULL, NULL, 5, false),
	(6, 1, -8217246201871781143, -2037022179057433773, 0.0783, 0.2513, 1, 2, true),
	(11, 1, NULL, NULL, 0.1065, 0.0423, NULL, 0, false),
	(11, 0, -5280156686020868561, -8548954553042335303, 0.1273, 0.0732, 1, 2, false),
	(11, 2, NULL, NULL, 0.1088, 0.0978, NULL, 0, false),
	(11, 4, NULL, NULL, 0.1045, 0.0754, NULL, 0, false),
	(11, 5, -9072302240469689453, -8548954553042335303, 0.1268, 0.0616, 7, 2, false),
	(11, 6, 6889869833695898226, -4505945438227766798, NULL, NULL, NULL, 3, false),
	(11, 3, 4660045742594732053, -7472120200208240367, 0.0599, NULL, NULL, 5, false),
	(12, 0, -5280156686020868561, -8548954553042335303, 0.0815, 0.0434, 1, 2, false),
	(12, 1, NULL, NULL, 0.084, 0.0469, NULL, 0, false),
	(12, 2, NULL, NULL, 0.1018, 0.0517, NULL, 0, false),
	(12, 4, -8217246201871781143, 5440267262159067911, 0.074, 0.0605, 1, 2, false),
	(12, 5, -9072302240469689453, -8548954553042335303, 0.0618, 0.0393, 7, 2, false),
	(12, 6, 6889869833695898226, -4505945438227766798, NULL, NULL, NULL, 3, false),
	(12, 3, 4660045742594732053, -4487154758514059476, 0.0464, NULL, NULL, 5, false),
	(13, 4, -8217246201871781143, -7995300416081995018, 0.0382, 0.0447, 1, 2, false),
	(14, 0, NULL, -3598022571352299816, 0.1976, 0.1284, NULL, 0, false),
	(14, 1, NULL, 7991339052414295099, 0.2892, 0.118, NULL, 0, false),
	(15, 0, NULL, -3598022571352299816, 0.1976, 0.1284, NULL, 0, false),
	(15, 1, NULL, 7991339052414295099, 0.2892, 0.118, NULL, 0, false);


INSERT INTO public.runs VALUES
	(4, 'toy', 'ops', 1, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "1.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{}', '{}', true, false, 1, '{"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}', NULL, 7, 7, NULL, NULL, 1798566615.392426, 1798566624.386475, 1798566624.73932),
	(9, 'toy', 'timed', 2, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "2.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{"cases of run": ["7"]}', '{"against": {"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}}', false, true, 2, '{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}', 'interleave 65e579ff038b3138', 2, 2, NULL, NULL, 1798566712.203891, 1798566712.220163, 1798566818.612061),
	(7, 'toy', 'timed', 2, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "2.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{}', '{}', true, true, 2, '{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}', NULL, 2, 2, NULL, NULL, 1798566666.682394, 1798566677.488171, 1798566711.771879),
	(5, 'toy', 'timed', 2, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "1.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{}', '{}', true, true, 1, '{"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}', NULL, 2, 2, NULL, NULL, 1798566615.412523, 1798566624.776322, 1798566654.79603),
	(1, 'cpu', 'ops.py', 1, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnxruntime": "1.32.0", "provider": "CPUExecutionProvider", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{}', '{}', true, false, NULL, '{}', NULL, 7, 7, 'a855f211e05db893416d28c6', 1798566577.372889, 1798566562.361383, 1798566562.403669, 1798566564.052222),
	(2, 'cpu', 'ops.py', 1, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnxruntime": "1.32.0", "provider": "CPUExecutionProvider", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{"names": ["abs"]}', '{"optimization": 0}', false, false, NULL, '{}', NULL, 1, 1, 'be0185c142294dcc0ed015a5', 1798566595.005893, 1798566579.997265, 1798566580.025738, 1798566580.070766),
	(3, 'absent', 'ops.py', 1, 'broken', 'the runtime did not start: toy does not support the device NPU', '{}', '{}', '{}', true, false, NULL, '{}', NULL, 7, 0, '110e70deb8a77c3def044264', 1798566605.631815, 1798566590.627535, NULL, 1798566591.225305),
	(13, 'toy', 'ops', 1, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "4.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{"cases of run": ["12"]}', '{"attempts": 10}', false, false, 4, '{"wheels": ["300d14f7ed481212d99f9b6a53c6010fd32f9411b09d385e2de16e3cc44584d2"]}', 'confirm ca954efee87981fe', 1, 1, NULL, NULL, 1798566872.915597, 1798566872.917784, 1798566900.640986),
	(8, 'toy', 'ops', 1, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "2.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{"cases of run": ["6"]}', '{"attempts": 10}', false, false, 2, '{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}', 'confirm ddfdd6edfae962b9', 4, 4, NULL, NULL, 1798566711.911909, 1798566711.920049, 1798566798.931798),
	(6, 'toy', 'ops', 1, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "2.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{}', '{}', true, false, 2, '{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}', NULL, 7, 7, NULL, NULL, 1798566666.664727, 1798566676.056845, 1798566678.475266),
	(10, 'toy', 'ops', 1, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "2.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{"cases of run": ["6"]}', '{"attempts": 3}', false, false, 2, '{"wheels": ["28ccb1a9123dfaaab535f95e2112a79d09f6d5d59c359f6bbbbec8f2e3de646f"]}', 'bisect 51d3043bdebdd94d', 3, 3, NULL, NULL, 1798566818.850644, 1798566822.34019, 1798566844.434447),
	(14, 'reference', 'timed', 2, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{}', '{}', true, true, NULL, '{}', NULL, 2, 2, '1626cabef2b6102d4092a125', 1798566968.187604, 1798566914.068771, 1798566915.490866, 1798566953.235606),
	(12, 'toy', 'ops', 1, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "4.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{}', '{}', false, false, 4, '{"wheels": ["300d14f7ed481212d99f9b6a53c6010fd32f9411b09d385e2de16e3cc44584d2"]}', NULL, 7, 7, NULL, NULL, 1798566862.621549, 1798566870.157596, 1798566872.86106),
	(11, 'toy', 'ops', 1, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "device": "CPU", "toy": "3.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{}', '{}', true, false, 3, '{"wheels": ["7cf881f8b697b8e6d33147db086b90169c185ede10fe5e1e8a559bd99a3bd913"]}', NULL, 7, 7, NULL, NULL, 1798566848.140932, 1798566857.105173, 1798566859.43183),
	(15, 'reference', 'timed', 2, 'finished', NULL, '{"python": "3.11.7", "numpy": "2.4.6", "onnx": "1.24.0", "cpu": "AMD EPYC (family 25, model 1)", "platform": "Linux x86_64"}', '{}', '{}', true, true, 5, '{}', NULL, 2, 2, NULL, NULL, 1798566915.623387, 1798566915.623387, 1798566953.372086);


INSERT INTO public.shards VALUES
	(56, 13, '[[4, 5]]', true, 1, 1798566915.575324, 'ci-host', 'd2f678f0d4b17c2f3d2355c1d824feef', 0, false),
	(49, 12, '[[0, 1]]', true, 1, 1798566885.156549, 'ci-host', '84b1eb2a822c050c6051c8c1cba90b24', 0, false),
	(50, 12, '[[1, 2]]', true, 1, 1798566885.183952, 'ci-host', 'c2ba9ce0e7b7d11963d91a680c685d6b', 0, false),
	(40, 10, '[[2, 3]]', true, 1, 1798566846.471622, 'ci-host', '7108b493d7333e6bc50c2118b8ac6428', 0, false),
	(51, 12, '[[2, 3]]', true, 1, 1798566885.215487, 'ci-host', '0ad87509b51e967b339beee65dcdbdeb', 0, false),
	(25, 6, '[[0, 1]]', true, 1, 1798566691.051889, 'ci-host', 'c171aafb636f94b09cdefed5273fa748', 0, false),
	(1, 1, '[[0, 1]]', true, 1, 1798566577.44733, 'ci-host', NULL, 0, false),
	(2, 1, '[[1, 2]]', true, 1, 1798566577.46145, 'ci-host', NULL, 0, false),
	(39, 10, '[[0, 1]]', true, 1, 1798566846.393653, 'ci-host', '5a2be103021422ba736c93900ec19114', 0, false),
	(26, 6, '[[1, 2]]', true, 1, 1798566691.157319, 'ci-host', '7c9119cfc3641e63802c3dbab57b19bd', 0, false),
	(3, 1, '[[2, 3]]', true, 1, 1798566577.544646, 'ci-host', NULL, 0, false),
	(58, 14, '[[1, 2]]', true, 1, 1798566966.729778, 'ci-host', NULL, 0, false),
	(4, 1, '[[3, 4]]', true, 1, 1798566577.577342, 'ci-host', NULL, 0, false),
	(5, 1, '[[4, 5]]', true, 1, 1798566577.614227, 'ci-host', NULL, 0, false),
	(27, 6, '[[2, 3]]', true, 1, 1798566691.235812, 'ci-host', '49c64d854dd0df63f11f8d899ca46502', 0, false),
	(53, 12, '[[4, 5]]', true, 1, 1798566885.253388, 'ci-host', '30358339802704721216157374aae394', 0, false),
	(7, 1, '[[6, 7]]', true, 1, 1798566577.769993, 'ci-host', NULL, 0, false),
	(6, 1, '[[5, 6]]', true, 1, 1798566577.668837, 'ci-host', NULL, 0, false),
	(41, 10, '[[3, 4]]', true, 1, 1798566856.501092, 'ci-host', '57f9f1b5bb402b7490f679c622ca0e44', 0, false),
	(8, 2, '[[0, 1]]', true, 1, 1798566595.043459, 'ci-host', NULL, 0, false),
	(54, 12, '[[5, 6]]', true, 1, 1798566885.327864, 'ci-host', 'db3f5e11801550a39096fcccf72e22c0', 0, false),
	(43, 11, '[[1, 2]]', true, 1, 1798566872.123928, 'ci-host', '669b772a851f87fad6fc72bdf6645dd7', 0, false),
	(42, 11, '[[0, 1]]', true, 1, 1798566872.099541, 'ci-host', '48bf74a73da71a074b4a102bb9249c79', 0, false),
	(55, 12, '[[6, 7]]', true, 1, 1798566885.366523, 'ci-host', 'a41e8209f4da9df9cb9aa43d6faf3d2e', 0, false),
	(52, 12, '[[3, 4]]', true, 1, 1798566885.226338, 'ci-host', 'a7d8fa72414e12492e70648c3f5da919', 0, false),
	(37, 8, '[[3, 4]]', true, 1, 1798566813.708065, 'ci-host', 'a216b1141ce11daa077a36db52371dbb', 0, false),
	(44, 11, '[[2, 3]]', true, 1, 1798566872.15269, 'ci-host', 'c65ed5d13dbaf45c56259642acd30f7a', 0, false),
	(29, 6, '[[4, 5]]', true, 1, 1798566692.233102, 'ci-host', 'b34ce854c6df7bff364a4a42167659fb', 0, false),
	(46, 11, '[[4, 5]]', true, 1, 1798566872.229579, 'ci-host', '4df54c6384d6f9c56807899947d13180', 0, false),
	(16, 4, '[[0, 1]]', true, 1, 1798566639.379476, 'ci-host', '4e8eac0034701a0fb8fa31f3a6b94806', 0, false),
	(17, 4, '[[1, 2]]', true, 1, 1798566639.410703, 'ci-host', '262b98ea3b9693cf84028be7d73b28dc', 0, false),
	(30, 6, '[[5, 6]]', true, 1, 1798566692.305719, 'ci-host', 'df5950d7f551c4deaa2e15d1171a834f', 0, false),
	(18, 4, '[[2, 3]]', true, 1, 1798566639.478547, 'ci-host', '762283049c8896f1a6d758d08a4824f7', 0, false),
	(19, 4, '[[3, 4]]', true, 1, 1798566639.491252, 'ci-host', 'f8b2cc4b948e3e274f43107513331951', 0, false),
	(31, 6, '[[6, 7]]', true, 1, 1798566692.364131, 'ci-host', '25e812bb424030b3c00d6210c123a13b', 0, false),
	(47, 11, '[[5, 6]]', true, 1, 1798566872.335852, 'ci-host', '4b38fdc285cc40b2f3f8ff67a2a0ef0a', 0, false),
	(20, 4, '[[4, 5]]', true, 1, 1798566639.57592, 'ci-host', '2f235d3732a3a7680ff0bae663c49981', 0, false),
	(21, 4, '[[5, 6]]', true, 1, 1798566639.594897, 'ci-host', '59db7c09f9b27d8d1a765ab4b203499c', 0, false),
	(28, 6, '[[3, 4]]', true, 1, 1798566691.30409, 'ci-host', 'aed79f49668c619a2c894be2128e0f99', 0, false),
	(22, 4, '[[6, 7]]', true, 1, 1798566639.694929, 'ci-host', '3aa50a6ecce11c706d2c30f6ff39e6b0', 0, false),
	(38, 9, '[[0, 2]]', true, 1, 1798566830.992601, 'ci-host', '2396c9cbbe356a6eca7aa8d865e1d27a', 0, false),
	(48, 11, '[[6, 7]]', true, 1, 1798566872.476549, 'ci-host', '684e9f878cdc07619a69fc64c0e40e0b', 0, false),
	(34, 8, '[[0, 1]]', true, 1, 1798566764.81831, 'ci-host', '6188fbd94006a61cb6d0ff87d7a86942', 0, false),
	(45, 11, '[[3, 4]]', true, 1, 1798566872.154903, 'ci-host', '035ff8f27ab011195530dc46acea3787', 0, false),
	(36, 8, '[[2, 3]]', true, 1, 1798566765.611829, 'ci-host', '085fcd3def6517d1b269218f3bda7060', 0, false),
	(32, 7, '[[0, 1]]', true, 1, 1798566713.633322, 'ci-host', '18c2f5cf383affceed62d1332b43baea', 0, false),
	(23, 5, '[[0, 1]]', true, 1, 1798566660.9251, 'ci-host', 'c0c5a6a3dbeffd38e70694781fd69a9e', 0, false),
	(24, 5, '[[1, 2]]', true, 1, 1798566669.671737, 'ci-host', 'e1e05c51244fb9f58a3faa9cddf892a4', 0, false),
	(33, 7, '[[1, 2]]', true, 1, 1798566724.759643, 'ci-host', '2346429afd09586a88c6ab0ebc4d88e9', 0, false),
	(57, 14, '[[0, 1]]', true, 1, 1798566957.595611, 'ci-host', NULL, 0, false),
	(35, 8, '[[1, 2]]', true, 1, 1798566734.626344, 'ci-host', '6add2455abb8185f5ef0e96bd95acaca', 0, false);


INSERT INTO public.slowdowns VALUES
	(1, 'acme/rt', 'main', NULL, 'toy', 'timed', 'sin', '5b3c866db67ac6de4bd39e97e6a11028dfe83dfb224d17d4bbdeca6088ecec89', 'AMD EPYC (family 25, model 1); Linux x86_64', 2, 'C', '{"case": "sin", "backend": "toy", "suite": "timed", "run": 7, "base_run": 5, "base_commit": "A", "base_build": {"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}, "operators": ["Sin"], "ratio": 14.066980764938414, "low": 13.46257059346144, "high": 14.698526293132645, "base_ms": 2.1719369999573246, "head_ms": 30.55259600105773, "level_ms": 2.132318, "confirmed_by": "interleaved", "is_drift": false, "is_new": true, "tracked_as": null}', NULL, NULL, NULL, NULL),
	(2, 'acme/rt', 'main', NULL, 'toy', 'timed', 'tan', 'f63df4cf4b4767ec9c5add5965da23a889d0e17f52f18c5d239607b3bc4e84e8', 'AMD EPYC (family 25, model 1); Linux x86_64', 2, 'C', '{"case": "tan", "backend": "toy", "suite": "timed", "run": 7, "base_run": 5, "base_commit": "A", "base_build": {"wheels": ["973ee35821493dc14be06967ea0e65aed6477eec91e5b326772d909b57649a7f"]}, "operators": ["Tan"], "ratio": 13.854979900125318, "low": 12.347190703584799, "high": 15.546894240253703, "base_ms": 2.1563779999951294, "head_ms": 29.876573847004952, "level_ms": 2.107962, "confirmed_by": "interleaved", "is_drift": false, "is_new": true, "tracked_as": null}', 'accepted', 'ci', NULL, 1798566954.016139);


INSERT INTO public.summaries VALUES
	(1, '{"direct": {"pass": 5, "wrong": 1}, "disputed": {"wrong": 1}}', '{"Abs": {"direct": {"pass": 1, "wrong": 1}}, "Ceil": {"direct": {"pass": 1}}, "Floor": {"direct": {"pass": 1}}, "Neg": {"direct": {"pass": 1}}, "Sign": {"direct": {"pass": 1}}, "Round": {"disputed": {"wrong": 1}}}'),
	(2, '{"direct": {"pass": 1}}', '{"Abs": {"direct": {"pass": 1}}}'),
	(3, '{}', '{}'),
	(4, '{"direct": {"pass": 5, "wrong": 1}, "disputed": {"unsupported": 1}}', '{"Abs": {"direct": {"pass": 1, "wrong": 1}}, "Ceil": {"direct": {"pass": 1}}, "Floor": {"direct": {"pass": 1}}, "Neg": {"direct": {"pass": 1}}, "Sign": {"direct": {"pass": 1}}, "Round": {"disputed": {"unsupported": 1}}}'),
	(5, '{"direct": {"pass": 2}}', '{"Sin": {"direct": {"pass": 1}}, "Tan": {"direct": {"pass": 1}}}'),
	(6, '{"direct": {"wrong": 4, "crash": 1, "pass": 1}, "disputed": {"unsupported": 1}}', '{"Abs": {"direct": {"wrong": 2}}, "Ceil": {"direct": {"wrong": 1}}, "Floor": {"direct": {"wrong": 1}}, "Neg": {"direct": {"crash": 1}}, "Sign": {"direct": {"pass": 1}}, "Round": {"disputed": {"unsupported": 1}}}'),
	(7, '{"direct": {"pass": 2}}', '{"Sin": {"direct": {"pass": 1}}, "Tan": {"direct": {"pass": 1}}}'),
	(8, '{"direct": {"wrong": 2, "pass": 1, "crash": 1}}', '{"Abs": {"direct": {"wrong": 1}}, "Ceil": {"direct": {"pass": 1}}, "Floor": {"direct": {"wrong": 1}}, "Neg": {"direct": {"crash": 1}}}'),
	(9, '{"direct": {"pass": 2}}', '{"Sin": {"direct": {"pass": 1}}, "Tan": {"direct": {"pass": 1}}}'),
	(10, '{"direct": {"wrong": 2, "crash": 1}}', '{"Abs": {"direct": {"wrong": 1}}, "Floor": {"direct": {"wrong": 1}}, "Neg": {"direct": {"crash": 1}}}'),
	(11, '{"direct": {"wrong": 2, "pass": 3, "crash": 1}, "disputed": {"unsupported": 1}}', '{"Abs": {"direct": {"wrong": 2}}, "Ceil": {"direct": {"pass": 1}}, "Floor": {"direct": {"pass": 1}}, "Neg": {"direct": {"crash": 1}}, "Sign": {"direct": {"pass": 1}}, "Round": {"disputed": {"unsupported": 1}}}'),
	(12, '{"direct": {"wrong": 3, "pass": 2, "crash": 1}, "disputed": {"unsupported": 1}}', '{"Abs": {"direct": {"wrong": 2}}, "Ceil": {"direct": {"pass": 1}}, "Floor": {"direct": {"pass": 1}}, "Neg": {"direct": {"crash": 1}}, "Sign": {"direct": {"wrong": 1}}, "Round": {"disputed": {"unsupported": 1}}}'),
	(13, '{"direct": {"wrong": 1}}', '{"Sign": {"direct": {"wrong": 1}}}'),
	(14, '{"direct": {"pass": 2}}', '{"Sin": {"direct": {"pass": 1}}, "Tan": {"direct": {"pass": 1}}}'),
	(15, '{"direct": {"pass": 2}}', '{"Sin": {"direct": {"pass": 1}}, "Tan": {"direct": {"pass": 1}}}');


INSERT INTO public.texts VALUES
	(5848086136693436232, 'output ''output_0'': 1 of 4 values differ; worst at [0, 0]: got -2.0, expected -1.0 (off by 1, allowed 0.001)'),
	(3884263371749179296, '{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAAwAAAAAAAAABAAABAwA=="}]}}'),
	(3129402764065363969, 'output ''output_0'': 2 of 4 values differ; worst at [1, 1]: got 3.0, expected -3.0 (off by 6, allowed 0.003)'),
	(-3010638194499262661, '{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AADAPwAAgD4AACBAAABAQA=="}]}}'),
	(6889869833695898226, 'is_compatible() declined the model'),
	(-4505945438227766798, '{"stage": "load"}'),
	(7774913993019419399, '{"timing": {"steady_ms": 2.132318, "low_ms": 2.107031, "high_ms": 2.173325, "spread": 0.0176, "first_ms": 2.206, "load_ms": 0.0793, "processes": 5, "peak_mb": 0.1}}'),
	(2257677875642827476, '{"timing": {"steady_ms": 2.107962, "low_ms": 2.078147, "high_ms": 2.228919, "spread": 0.0182, "first_ms": 2.1402, "load_ms": 0.0573, "processes": 5, "peak_mb": 0.0}}'),
	(-5280156686020868561, 'output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 2.5, expected 1.5 (off by 1, allowed 0.0015)'),
	(-8548954553042335303, '{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAgQAAAoD8AAGBAAACAQA=="}]}}'),
	(-8217246201871781143, 'output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got 0.0, expected -1.0 (off by 1, allowed 0.001)'),
	(-2037022179057433773, '{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAAAAAAAEAAAIBAAAAAwA=="}]}}'),
	(-7012529660233245472, 'output ''output_0'': 4 of 4 values differ; worst at [0, 0]: got -1.0, expected -2.0 (off by 1, allowed 0.002)'),
	(7254299920325294771, '{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AACAvwAAgD8AAEBAAAAAwA=="}]}}'),
	(-9072302240469689453, 'output ''output_0'': 4 of 4 values differ; worst at [1, 1]: got 4.0, expected -3.0 (off by 7, allowed 0.003)'),
	(4660045742594732053, 'while running: the process was killed by SIGABRT (Aborted)'),
	(-88978449026206954, '{"stage": "run", "log": "Fatal Python error: Aborted\n\nCurrent thread 0x00007fcd9ca07b80 (most recent call first):\n  File \"/srv/cwd/toy.py\", line 35 in run\n  File \"/opt/opverdict/workers/opverdict/executor/adapters/onnx_backend.py\", line 24 in run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 180 in _run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in <genexpr>\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in _run_all\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 141 in _run_case\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 64 in main\n  File \"/opt/opverdict/workers/opverdict/process/launch.py\", line 32 in <module>\n\nExtension modules: numpy._core._multiarray_umath, numpy.linalg._umath_linalg, google._upb._message (total: 3)"}'),
	(5622815760884940297, '{"timing": {"steady_ms": 30.210138, "low_ms": 30.179681, "high_ms": 30.280139, "spread": 0.0015, "first_ms": 30.2333, "load_ms": 0.0714, "processes": 5, "peak_mb": 0.1}}'),
	(7851486347483102602, '{"timing": {"steady_ms": 30.206702, "low_ms": 30.183078, "high_ms": 30.222752, "spread": 0.0004, "first_ms": 30.2108, "load_ms": 0.067, "processes": 5, "peak_mb": 0.0}}'),
	(-9093140617703591864, '{"attempts": 1}'),
	(-3916359058920703081, '{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAgQAAAoD8AAGBAAACAQA=="}]}, "attempts": 10}'),
	(5895190434039309863, '{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AACAvwAAgD8AAEBAAAAAwA=="}]}, "attempts": 10}'),
	(1383706229785808519, '{"stage": "run", "log": "Fatal Python error: Aborted\n\nCurrent thread 0x00007f73465bab80 (most recent call first):\n  File \"/srv/cwd/toy.py\", line 35 in run\n  File \"/opt/opverdict/workers/opverdict/executor/adapters/onnx_backend.py\", line 24 in run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 180 in _run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in <genexpr>\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in _run_all\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 141 in _run_case\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 64 in main\n  File \"/opt/opverdict/workers/opverdict/process/launch.py\", line 32 in <module>\n\nExtension modules: numpy._core._multiarray_umath, numpy.linalg._umath_linalg, google._upb._message (total: 3)", "attempts": 10}'),
	(-433160513713288953, '{"ratio": {"verdict": "slower", "ratio": 13.854979900125318, "low": 12.347190703584799, "high": 15.546894240253703, "base_ms": 2.1563779999951294, "head_ms": 29.876573847004952, "rounds": 5}}'),
	(5210466923590084886, '{"ratio": {"verdict": "slower", "ratio": 14.066980764938414, "low": 13.46257059346144, "high": 14.698526293132645, "base_ms": 2.1719369999573246, "head_ms": 30.55259600105773, "rounds": 5}}'),
	(3967460712013814512, '{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AACAvwAAgD8AAEBAAAAAwA=="}]}, "attempts": 3}'),
	(3920206029823178222, '{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAgQAAAoD8AAGBAAACAQA=="}]}, "attempts": 3}'),
	(9051307763472276401, '{"stage": "run", "log": "Fatal Python error: Aborted\n\nCurrent thread 0x00007fa63eeb9b80 (most recent call first):\n  File \"/srv/cwd/toy.py\", line 35 in run\n  File \"/opt/opverdict/workers/opverdict/executor/adapters/onnx_backend.py\", line 24 in run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 180 in _run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in <genexpr>\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in _run_all\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 141 in _run_case\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 64 in main\n  File \"/opt/opverdict/workers/opverdict/process/launch.py\", line 32 in <module>\n\nExtension modules: numpy._core._multiarray_umath, numpy.linalg._umath_linalg, google._upb._message (total: 3)", "attempts": 3}'),
	(5440267262159067911, '{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAAAAAAAEAAAABAAAAAAA=="}]}}'),
	(-7472120200208240367, '{"stage": "run", "log": "Fatal Python error: Aborted\n\nCurrent thread 0x00007f210da28b80 (most recent call first):\n  File \"/srv/cwd/toy.py\", line 35 in run\n  File \"/opt/opverdict/workers/opverdict/executor/adapters/onnx_backend.py\", line 24 in run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 180 in _run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in <genexpr>\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in _run_all\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 141 in _run_case\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 64 in main\n  File \"/opt/opverdict/workers/opverdict/process/launch.py\", line 32 in <module>\n\nExtension modules: numpy._core._multiarray_umath, numpy.linalg._umath_linalg, google._upb._message (total: 3)"}'),
	(-7995300416081995018, '{"answer": {"data_set": 0, "tolerance": {"rtol": 0.001, "atol": 1e-07, "basis": "case", "clamp": false}, "outputs": [{"dtype": "float32", "shape": [2, 2], "base64": "AAAAAAAAAEAAAABAAAAAAA=="}]}, "attempts": 10}'),
	(-4487154758514059476, '{"stage": "run", "log": "Fatal Python error: Aborted\n\nCurrent thread 0x00007f70ed407b80 (most recent call first):\n  File \"/srv/cwd/toy.py\", line 35 in run\n  File \"/opt/opverdict/workers/opverdict/executor/adapters/onnx_backend.py\", line 24 in run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 180 in _run\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in <genexpr>\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 157 in _run_all\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 141 in _run_case\n  File \"/opt/opverdict/workers/opverdict/executor/main.py\", line 64 in main\n  File \"/opt/opverdict/workers/opverdict/process/launch.py\", line 32 in <module>\n\nExtension modules: numpy._core._multiarray_umath, numpy.linalg._umath_linalg, google._upb._message (total: 3)"}'),
	(-3598022571352299816, '{"timing": {"steady_ms": 0.016631, "low_ms": 0.016431, "high_ms": 0.026425, "spread": 0.0179, "first_ms": 0.108, "load_ms": 0.1638, "processes": 5, "peak_mb": 0.1}}'),
	(7991339052414295099, '{"timing": {"steady_ms": 0.015709, "low_ms": 0.015529, "high_ms": 0.016391, "spread": 0.017, "first_ms": 0.0816, "load_ms": 0.1657, "processes": 5, "peak_mb": 0.0}}');


INSERT INTO public.timings VALUES
	(5, 0, 2.132318, 2.107031, 2.173325, 0.0176, 2.206, 0.0793, 5, 0.1),
	(5, 1, 2.107962, 2.078147, 2.228919, 0.0182, 2.1402, 0.0573, 5, 0),
	(7, 0, 30.210138, 30.179681, 30.280139, 0.0015, 30.2333, 0.0714, 5, 0.1),
	(7, 1, 30.206702, 30.183078, 30.222752, 0.0004, 30.2108, 0.067, 5, 0),
	(14, 0, 0.016631, 0.016431, 0.026425, 0.0179, 0.108, 0.1638, 5, 0.1),
	(14, 1, 0.015709, 0.015529, 0.016391, 0.017, 0.0816, 0.1657, 5, 0),
	(15, 0, 0.016631, 0.016431, 0.026425, 0.0179, 0.108, 0.1638, 5, 0.1),
	(15, 1, 0.015709, 0.015529, 0.016391, 0.017, 0.0816, 0.1657, 5, 0);


INSERT INTO public.tokens VALUES
	(1, 'ci', 'trigger', '9fa70a5c8a24e06d13d6e31604fef99c2c851275700db8c5b233e2d2a2f691af', 1798566512.06983, NULL),
	(2, 'viewer', 'read', '7bdbc3ab04dd659137d7e91a86c5f6af1d2560a4dfbc648faaa0bc989d07a4db', 1798566518.392147, NULL),
	(3, 'host', 'worker', 'f2b8e69a0b169e8a1ed8224a8a28f505d2803ca2be283e8e19d95dc963100367', 1798566526.355912, NULL),
	(4, 'root', 'admin', 'f3dcb12dc659facd90a7da3a632d2069688bc16fa899807e8d6306e1f7ab6346', 1798566533.060971, NULL),
	(5, 'former', 'trigger', 'd0a3e5485de420333a20a0f5ae36c49edfba816afcc04ecf897da676e0f7a03f', 1798566539.338177, 1798566547.488205);


INSERT INTO public.workers VALUES
	('ci-host-1760e3af', '{"id": "ci-host-1760e3af", "host": "ci-host", "version": "0.1.0", "backends": [{"name": "toy", "slots": 2, "busy": 0, "allow_builds": true, "devices": [], "environment": {}, "fault": null}], "is_leaving": true}', 1798566960.277949);


SELECT pg_catalog.setval('public.alerts_id_seq', 3, true);


SELECT pg_catalog.setval('public.checks_id_seq', 5, true);


SELECT pg_catalog.setval('public.deliveries_id_seq', 3, true);


SELECT pg_catalog.setval('public.packs_id_seq', 2, true);


SELECT pg_catalog.setval('public.regressions_id_seq', 4, true);


SELECT pg_catalog.setval('public.runs_id_seq', 15, true);


SELECT pg_catalog.setval('public.shards_id_seq', 59, true);


SELECT pg_catalog.setval('public.slowdowns_id_seq', 2, true);


SELECT pg_catalog.setval('public.tokens_id_seq', 5, true);


ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);


ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT pk_alerts PRIMARY KEY (id);


ALTER TABLE ONLY public.cases
    ADD CONSTRAINT pk_cases PRIMARY KEY (pack_id, "position");


ALTER TABLE ONLY public.checks
    ADD CONSTRAINT pk_checks PRIMARY KEY (id);


ALTER TABLE ONLY public.commits
    ADD CONSTRAINT pk_commits PRIMARY KEY (project, sha);


ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT pk_deliveries PRIMARY KEY (id);


ALTER TABLE ONLY public.flaky_cases
    ADD CONSTRAINT pk_flaky_cases PRIMARY KEY (check_id, backend, suite, "case");


ALTER TABLE ONLY public.known_builds
    ADD CONSTRAINT pk_known_builds PRIMARY KEY (project, commit);


ALTER TABLE ONLY public.packs
    ADD CONSTRAINT pk_packs PRIMARY KEY (id);


ALTER TABLE ONLY public.pushed_suites
    ADD CONSTRAINT pk_pushed_suites PRIMARY KEY (name);


ALTER TABLE ONLY public.regressions
    ADD CONSTRAINT pk_regressions PRIMARY KEY (id);


ALTER TABLE ONLY public.results
    ADD CONSTRAINT pk_results PRIMARY KEY (run_id, "position");


ALTER TABLE ONLY public.runs
    ADD CONSTRAINT pk_runs PRIMARY KEY (id);


ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT pk_sessions PRIMARY KEY (digest);


ALTER TABLE ONLY public.shards
    ADD CONSTRAINT pk_shards PRIMARY KEY (id);


ALTER TABLE ONLY public.slowdowns
    ADD CONSTRAINT pk_slowdowns PRIMARY KEY (id);


ALTER TABLE ONLY public.summaries
    ADD CONSTRAINT pk_summaries PRIMARY KEY (run_id);


ALTER TABLE ONLY public.texts
    ADD CONSTRAINT pk_texts PRIMARY KEY (id);


ALTER TABLE ONLY public.timings
    ADD CONSTRAINT pk_timings PRIMARY KEY (run_id, "position");


ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT pk_tokens PRIMARY KEY (id);


ALTER TABLE ONLY public.workers
    ADD CONSTRAINT pk_workers PRIMARY KEY (id);


ALTER TABLE ONLY public.checks
    ADD CONSTRAINT uq_checks_idempotency_key UNIQUE (idempotency_key);


ALTER TABLE ONLY public.packs
    ADD CONSTRAINT uq_packs_digest UNIQUE (digest);


ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT uq_tokens_digest UNIQUE (digest);


CREATE INDEX ix_alerts_check ON public.alerts USING btree (check_id);


CREATE INDEX ix_cases_name ON public.cases USING hash (name);


CREATE INDEX ix_checks_branch ON public.checks USING btree (project, branch, id);


CREATE INDEX ix_checks_commit ON public.checks USING btree (project, commit);


CREATE INDEX ix_checks_state ON public.checks USING btree (state);


CREATE INDEX ix_deliveries_alert ON public.deliveries USING btree (alert_id);


CREATE INDEX ix_deliveries_check ON public.deliveries USING btree (check_id);


CREATE INDEX ix_deliveries_held ON public.deliveries USING btree (held_until);


CREATE INDEX ix_deliveries_state ON public.deliveries USING btree (state, destination);


CREATE INDEX ix_deliveries_topic ON public.deliveries USING btree (topic);


CREATE INDEX ix_regressions_check ON public.regressions USING btree (check_id);


CREATE INDEX ix_regressions_open ON public.regressions USING btree (resolution, project);


CREATE INDEX ix_results_flaky ON public.results USING btree (run_id, "position", flaky) WHERE flaky;


CREATE INDEX ix_runs_check ON public.runs USING btree (check_id);


CREATE INDEX ix_runs_latest ON public.runs USING btree (suite, backend, id);


CREATE INDEX ix_runs_state ON public.runs USING btree (state);


CREATE INDEX ix_shards_claim ON public.shards USING btree (run_id, is_done);


CREATE INDEX ix_slowdowns_check ON public.slowdowns USING btree (check_id);


CREATE INDEX ix_slowdowns_line ON public.slowdowns USING btree (project, backend, suite);


ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT fk_alerts_check_id FOREIGN KEY (check_id) REFERENCES public.checks(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.cases
    ADD CONSTRAINT fk_cases_pack_id FOREIGN KEY (pack_id) REFERENCES public.packs(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT fk_deliveries_alert_id FOREIGN KEY (alert_id) REFERENCES public.alerts(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT fk_deliveries_check_id FOREIGN KEY (check_id) REFERENCES public.checks(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.flaky_cases
    ADD CONSTRAINT fk_flaky_cases_check_id FOREIGN KEY (check_id) REFERENCES public.checks(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.pushed_suites
    ADD CONSTRAINT fk_pushed_suites_pack_id FOREIGN KEY (pack_id) REFERENCES public.packs(id);


ALTER TABLE ONLY public.regressions
    ADD CONSTRAINT fk_regressions_check_id FOREIGN KEY (check_id) REFERENCES public.checks(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.results
    ADD CONSTRAINT fk_results_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.runs
    ADD CONSTRAINT fk_runs_check_id FOREIGN KEY (check_id) REFERENCES public.checks(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.runs
    ADD CONSTRAINT fk_runs_pack_id FOREIGN KEY (pack_id) REFERENCES public.packs(id);


ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT fk_sessions_token_id FOREIGN KEY (token_id) REFERENCES public.tokens(id);


ALTER TABLE ONLY public.shards
    ADD CONSTRAINT fk_shards_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.slowdowns
    ADD CONSTRAINT fk_slowdowns_check_id FOREIGN KEY (check_id) REFERENCES public.checks(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.summaries
    ADD CONSTRAINT fk_summaries_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.timings
    ADD CONSTRAINT fk_timings_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


