import multiprocessing
import os
import time

from bench import turns

SPAWN = multiprocessing.get_context("spawn")


def tick(ticks):
    while True:
        ticks.value += 1
        time.sleep(0.001)


def advances(ticks, seconds):
    start, deadline = ticks.value, time.monotonic() + seconds
    while ticks.value == start and time.monotonic() < deadline:
        time.sleep(0.01)
    return ticks.value != start


def measure(connection, ticks):
    turns.ask_through(connection)
    connection.send("ready")
    request = connection.recv()
    with turns.others_stopped():
        # A signal takes a moment to arrive.
        time.sleep(0.5)
        during = advances(ticks, 0.2)
        if request == "die":
            os._exit(1)
        if request == "hang":
            time.sleep(60)
    connection.send((during, advances(ticks, 30)))


def run(request, device, ticks):
    ours, theirs = SPAWN.Pipe()
    process = SPAWN.Process(target=measure, args=(theirs, ticks))
    process.start()
    theirs.close()
    # It stays listed when it is gone, as a child that has just died does.
    device.users.add(process.pid)
    ours.recv()
    try:
        return turns.run(ours, request, device, 2 if request == "hang" else 60)
    except (EOFError, TimeoutError) as error:
        return type(error)
    finally:
        process.kill()
        process.join()


def main():
    ticks = SPAWN.RawValue("q", 0)
    other = SPAWN.Process(target=tick, args=(ticks,))
    other.start()
    device = turns.Device()
    device.users.add(other.pid)
    outcomes = {"die": EOFError, "hang": TimeoutError, "work": (False, True)}
    try:
        assert advances(ticks, 60)
        for request, expected in outcomes.items():
            outcome = run(request, device, ticks)
            assert outcome == expected, (request, outcome)
            assert advances(ticks, 30), request
    finally:
        other.kill()


if __name__ == "__main__":
    main()
