"""Runs a command in a network that holds only loopback, where one port leads to the test's proxy.

Usage: island.py PROXY-PORT COMMAND...
"""

import os
import socket
import subprocess
import sys
import threading


def copy(source, sink):
    try:
        while piece := source.recv(65536):
            sink.sendall(piece)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        pass


def relay(listener, proxy):
    while True:
        near, far = listener.accept()[0], socket.create_connection(proxy)
        for ends in (near, far), (far, near):
            threading.Thread(target=copy, args=ends, daemon=True).start()


def on_island(channel, port, command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    listener = socket.create_server(("127.0.0.1", port))
    socket.send_fds(channel, [b"."], [listener.fileno()])
    os.execvp(command[0], command)


def main(first, *rest):
    if first == "--inside":
        on_island(socket.socket(fileno=int(rest[0])), int(rest[1]), rest[2:])
    ours, theirs = socket.socketpair()
    again = [sys.executable, __file__, "--inside", str(theirs.fileno()), first, *rest]
    child = subprocess.Popen(["unshare", "-rn", *again], pass_fds=[theirs.fileno()])
    theirs.close()
    listener = socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
    threading.Thread(target=relay, args=(listener, ("127.0.0.1", int(first))), daemon=True).start()
    sys.exit(child.wait())


main(*sys.argv[1:])
