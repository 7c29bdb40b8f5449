import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor

from bench import turns


def child(connection, users, meeting):
    turns.ask_through(connection)

    def use():
        with users.get_lock():
            users.value += 1
        time.sleep(0.05)
        with users.get_lock():
            seen = users.value
            users.value -= 1
        return seen

    request = connection.recv()
    if request == "die":
        os._exit(1)
    if request == "hang":
        time.sleep(60)
    before = use()
    with turns.device_unused(), turns.device_unused():
        # Only passes if the other worker gets here while this one waits.
        meeting.wait(30)
    connection.send((before, use()))


def main():
    context = multiprocessing.get_context("spawn")
    users, meeting = context.Value("i", 0), context.Barrier(2)
    device = turns.Device()

    def run(request):
        ours, theirs = context.Pipe()
        process = context.Process(target=child, args=(theirs, users, meeting))
        process.start()
        theirs.close()
        try:
            return turns.run(ours, request, device, 1 if request == "hang" else 60)
        except (EOFError, ConnectionError, TimeoutError) as error:
            return isinstance(error, TimeoutError)
        finally:
            process.kill()

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, ["die", "hang", "work", "work"]))
    assert results == [False, True, (1, 1), (1, 1)], results


if __name__ == "__main__":
    main()
