"""The official suite on emx-onnx-cgen, through `command` and examples/emx/run_emx.py.

usage: emx.py PYTHON [OPTION OF `opverdict run`]...    where PYTHON has emx-onnx-cgen

emx spends seconds on its imports and templates at each start. So here the command only asks a warm server to
fork, as it would ask a board, and the fork runs the example unchanged.
"""

import json
import os
import socket
import sys


def ask(address, *arguments):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [json.dumps([os.environ["TMPDIR"], *arguments]).encode()], [1, 2])
        sys.exit(int(server.recv(16) or 1))


def serve(descriptor):
    import gc
    import signal

    sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "examples", "emx"))
    import run_emx
    from emx_onnx_cgen import Compiler
    from emx_onnx_cgen.codegen import c_emitter

    templates = Compiler()._emitter._env
    for name in templates.list_templates(extensions=["j2"]):
        templates.get_template(name)
    c_emitter.Environment = lambda **_: templates
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.socket(fileno=int(descriptor))
    while True:
        with listener.accept()[0] as client:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                answer(client, run_emx.main)


def answer(client, main):
    import signal
    import tempfile
    import threading
    import traceback

    def end_with_the_client():
        client.recv(1)
        os.killpg(0, signal.SIGKILL)

    os.setsid()
    request, (stdout, stderr), *_ = socket.recv_fds(client, 1 << 16, 2)
    threading.Thread(target=end_with_the_client, daemon=True).start()
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    tempfile.tempdir, *arguments = json.loads(request)
    status = 0
    try:
        main(*arguments)
    except SystemExit as ending:
        status = ending.code
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stderr.flush()
    client.send(b"%d" % status)
    os._exit(0)


def measure(python, *options):
    import subprocess
    import tempfile
    from pathlib import Path

    here = os.path.abspath(__file__)
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        address, descriptor = f"{folder}/server", listener.fileno()
        listener.bind(address)
        listener.listen()
        command = [sys.executable, "-S", here, "--ask", address, "{model}", "{inputs}", "{outputs}"]
        version = [python, "-c", "import importlib.metadata as m; print(m.version('emx-onnx-cgen'))"]
        Path(folder, "opverdict.toml").write_text(
            f'[backends.emx]\nadapter = "command"\ncommand = {json.dumps(command)}\n'
            f"version_command = {json.dumps(version)}\nlock = false\n"
        )
        server = subprocess.Popen(
            [python, here, "--serve", str(descriptor)],
            pass_fds=[descriptor],
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
        try:
            opverdict = Path(sys.executable).with_name("opverdict")
            subprocess.run([opverdict, "run", "onnx", "-e", "emx", *options], cwd=folder, check=False)
        finally:
            server.kill()


if __name__ == "__main__":
    if role := {"--ask": ask, "--serve": serve}.get(sys.argv[1]):
        role(*sys.argv[2:])
    else:
        measure(*sys.argv[1:])
