"""Runs inside a fresh network namespace: sets up stand-ins for the outside, then runs a script."""

import contextlib
import socket
import subprocess
import sys
import threading
from pathlib import Path

OUTSIDE, SERVICE, RESOLVER = "192.0.2.10", "192.0.2.20", "127.0.0.53"
PORTS = (80, 5432)
arrived = []


def serve(server):
    while True:
        with contextlib.suppress(OSError), server.accept()[0] as peer:
            arrived.append("{}:{}".format(*peer.getsockname()))
            peer.sendall(b"HTTP/1.0 200 OK\r\n\r\n")


def listen(server):
    while True:
        server.recv(512)
        arrived.append("udp")


def resolve(server):
    while True:
        query, peer = server.recvfrom(512)
        question = query[12 : query.index(0, 12) + 5]
        name = "".join(chr(byte) if byte > 32 else "." for byte in question[1:-5])
        arrived.append(f"dns {name}")
        address = socket.inet_aton(SERVICE if name.startswith("db") else OUTSIDE)
        records = [b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + address] if question.endswith(b"\0\1\0\1") else []
        header = query[:2] + b"\x81\x80\0\1\0" + bytes([len(records)]) + bytes(4)
        server.sendto(header + question + b"".join(records), peer)


def datagram_socket(host, port):
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind((host, port))
    return server


def main(folder, script):
    assert not subprocess.check_output(["ip", "-o", "address"]), "not a fresh network namespace"
    setup = ["ip link set lo up", *(f"ip address add {host}/32 dev lo" for host in (OUTSIDE, SERVICE))]
    for name, text in {
        "resolv.conf": f"nameserver {RESOLVER}\nsearch corp.test\noptions timeout:1 attempts:1\n",
        "hosts": "127.0.0.1 localhost app.test\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    }.items():
        (folder / name).write_text(text)
        setup.append(f"mount --bind {name} /etc/{name}")
    subprocess.run(" && ".join(setup), shell=True, check=True, cwd=folder)
    jobs = [(serve, socket.create_server(("0.0.0.0", port))) for port in (*PORTS, 3128)]
    jobs += [(listen, datagram_socket(OUTSIDE, 80)), (resolve, datagram_socket(RESOLVER, 53))]
    for job, server in jobs:
        threading.Thread(target=job, args=[server], daemon=True).start()
    code = subprocess.call(["bash", "-ec", script])
    (folder / "arrived").write_text("\n".join(arrived))
    return code


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
