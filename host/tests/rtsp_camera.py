"""An RTSP camera on loopback: H.264 in RTP over the TCP connection, behind a password."""

import base64
import re
import socket
import socketserver
import struct
import subprocess
import threading
import time

RATE, LEVELS = 25, 50
PASSWORD = "s3cret"
_SDP = "v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:track\r\n"


def pictures():
    """For each picture its NAL units. Picture n is red, with 4n + 8 of green."""
    content = b"".join(bytes((200, 4 * n + 8, 20)) * 64 * 48 for n in range(LEVELS))
    command = f"ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s 64x48 -r {RATE} -i - -c:v libx264 -qp 2 -g 5 -bf 0 "
    command += "-pix_fmt yuv420p -aud 1 -f h264 -"
    stream = subprocess.run(command.split(), input=content, check=True, capture_output=True).stdout
    return [re.split(b"\0?\0\0\1", unit)[1:] for unit in stream.split(b"\0\0\0\1\x09")[1:]]


class RtspCamera(socketserver.ThreadingTCPServer):
    """`state` is "sending", "stalled" (connected and mute) or "off". `sent` has each picture's Unix time and level."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Session)
        self.state, self.pictures, self.sent = "sending", pictures(), []
        self.url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self.server_address[1]}/front"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.state = "off"
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The client may hang up at any time."""


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while self.server.state != "off" and (request := self.request_text()):
            status, headers, body = self.answer(request)
            number = re.search(r"CSeq: *(\d+)", request)[1]
            head = f"RTSP/1.0 {status}\r\nCSeq: {number}\r\nSession: 1\r\n{headers}Content-Length: {len(body)}\r\n"
            self.wfile.write(f"{head}\r\n{body}".encode())
            if request.startswith("PLAY"):
                self.play()
                return

    def request_text(self):
        return "".join(iter(lambda: self.rfile.readline().decode().removeprefix("\r\n"), ""))

    def answer(self, request):
        if base64.b64encode(f"admin:{PASSWORD}".encode()).decode() not in request:
            return "401 Unauthorized", 'WWW-Authenticate: Basic realm="camera"\r\n', ""
        if request.startswith("DESCRIBE"):
            return "200 OK", "Content-Type: application/sdp\r\n", _SDP
        if request.startswith("SETUP") and "RTP/AVP/TCP" not in request:
            return "461 Unsupported Transport", "", ""
        return "200 OK", "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n" * request.startswith("SETUP"), ""

    def play(self):
        start, number, sequence = time.time(), 0, 0
        while self.server.state != "off":
            time.sleep(max(start + number / RATE - time.time(), 0))
            units = self.server.pictures[number % LEVELS] if self.server.state == "sending" else []
            self.server.sent.append((start + number / RATE, number % LEVELS))
            for place, unit in enumerate(units, 1):
                kind, sequence = 96 | 128 * (place == len(units)), (sequence + 1) % 65536
                header = struct.pack(">cBHBBHII", b"$", 0, 12 + len(unit), 128, kind, sequence, number * 3600, 1)
                self.wfile.write(header + unit)
            number += 1
