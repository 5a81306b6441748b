"""A board's program, for `command`. It knows Add, Sub and Identity, and misbehaves as told on Sub.

It imports nothing heavy, so that it starts in milliseconds: stand_in_program.py FAULT MODEL INPUTS OUTPUTS
"""

import os
import struct
import sys
import time

fault, model, inputs, outputs = (word.removeprefix("--model=") for word in sys.argv[1:5])


def read(path):
    with open(path, "rb") as file:
        return file.read()


def write(path, content):
    with open(path, "wb") as file:
        file.write(content)


def size_of_data(message):
    """Of raw_data, which is the last field."""
    for size in range(4, len(message), 4):
        length = bytes([size]) if size < 128 else bytes([size & 127 | 128, size >> 7])
        if message[:-size].endswith(b"J" + length):
            return size
    sys.exit(3)


def computed(operation):
    a, b = read(f"{inputs}/input_0.pb"), read(f"{inputs}/input_1.pb")
    if b"\x10\x01" not in a[:16]:
        print("only float32", file=sys.stderr)
        sys.exit(3)
    size = size_of_data(a)
    numbers = map(operation, *(memoryview(each[-size:]).cast("f") for each in (a, b)))
    return a[:-size] + struct.pack(f"{size // 4}f", *numbers)


def misbehave(answer):
    if fault == "fail":
        write(f"{outputs}/model.c", b"int main;")
        sys.exit("the board is on fire")
    if fault == "flood":
        os.write(2, b"the first line\n")
        for _ in range(300):
            os.write(2, b"x" * 65535 + b"\n")
        sys.exit("the last line")
    if fault == "signal":
        os.abort()
    if fault == "remote-signal":
        sys.exit(139)
    if fault == "hang":
        print("waiting for the board", flush=True)
        if os.fork():
            write("hanging", b"")
        time.sleep(300)
    if fault == "daemon" and not os.fork():
        time.sleep(300)
    if fault == "extra":
        write(f"{outputs}/output_1.pb", answer)
    if fault == "silent" or (fault == "once" and os.path.exists("called")):
        sys.exit(0)
    write("called", b"")
    return {"garbage": b"\xff" * 9, "empty": b"", "cut": answer[:-4]}.get(fault, answer)


assert sys.stdin.read() == ""
write(os.path.join(os.environ.get("TMPDIR", outputs), "left-over"), b"")
if fault == "alone":
    os.mkdir("in-use")
    time.sleep(0.03)
    os.rmdir("in-use")
graph = read(model)
if fault == "picky" and b"canary" in graph:
    sys.exit(3)
if b"Identity" in graph:
    for name in os.listdir(inputs):
        os.rename(f"{inputs}/{name}", f"{outputs}/{name.replace('input', 'output')}")
elif b"Add" in graph:
    answer = computed(float.__add__)
    if fault == "stale":
        if not os.path.exists(f"{model}.answer"):
            write(f"{model}.answer", answer)
        answer = read(f"{model}.answer")
    write(f"{outputs}/output_0.pb", answer)
elif b"Sub" in graph:
    answer = misbehave(computed(float.__sub__))
    write(f"{outputs}/output_0.pb", answer)
else:
    print("no such operator", file=sys.stderr)
    sys.exit(1 if fault == "rude" else 3)
