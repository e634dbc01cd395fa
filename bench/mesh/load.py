"""Both ends of the traffic: the caller in one namespace, and the service in another."""

import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor

from bench.checks import BenchError, expecting
from bench.host.netns import SOCKET_TIMEOUT_S, Netns

# Enough that neither proxy waits for the other.
CALLS_AT_ONCE = 32
QUESTION, ANSWER = b"ping", b"pong"


def count_bytes(service: socket.socket) -> None:
    buffer = bytearray(1 << 20)
    with service.accept()[0] as stream:
        stream.sendall(str(sum(iter(lambda: stream.recv_into(buffer), 0))).encode())


def megabytes_a_second(caller: Netns, port: int, service: socket.socket, seconds: float) -> float:
    """Of one stream, whose far end says how much arrived."""
    block, sent = bytes(1 << 20), 0
    with ThreadPoolExecutor(1) as pool, caller.open_socket() as stream, expecting("a stream to flow"):
        pool.submit(count_bytes, service)
        stream.connect(("127.0.0.1", port))
        began = time.monotonic()
        while time.monotonic() - began < seconds:
            stream.sendall(block)
            sent += len(block)
        stream.shutdown(socket.SHUT_WR)
        if stream.recv(100) != str(sent).encode():
            raise BenchError("not every byte arrived")
        return sent / (time.monotonic() - began) / 1e6


def connections_a_second(caller: Netns, port: int, service: socket.socket, seconds: float) -> float:
    """Each connection carries a question and its answer. One thread plays both ends, to cost little."""
    calls: dict[int, socket.socket] = {}
    served: dict[int, socket.socket] = {}
    answered = 0

    def watch(stream: socket.socket, among: dict[int, socket.socket]) -> None:
        among[stream.fileno()] = stream
        ready.register(stream, select.EPOLLIN)

    def receive(stream: socket.socket, expected: bytes) -> None:
        if (message := stream.recv(64)) != expected:
            raise BenchError(f"a connection to port {port} carried {message!r}, not {expected!r}")

    with caller.entered(), select.epoll() as ready, expecting(f"calls to port {port} to be answered"):
        ready.register(service, select.EPOLLIN)
        began = time.monotonic()
        while (is_time_left := time.monotonic() - began < seconds) or calls:
            if is_time_left and len(calls) < CALLS_AT_ONCE:
                call = socket.socket()
                call.connect(("127.0.0.1", port))
                call.send(QUESTION)
                watch(call, calls)
                continue
            events = ready.poll(SOCKET_TIMEOUT_S)
            if not events:
                raise BenchError(f"{len(calls)} connections to port {port} got no answer")
            for descriptor, _ in events:
                if descriptor in calls:
                    with calls.pop(descriptor) as call:
                        receive(call, ANSWER)
                    answered += 1
                elif descriptor in served:
                    with served.pop(descriptor) as stream:
                        receive(stream, QUESTION)
                        stream.send(ANSWER)
                else:
                    watch(service.accept()[0], served)
        return answered / (time.monotonic() - began)
