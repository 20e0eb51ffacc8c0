"""The edge's CAN code in this process, with the can-isotp package as its host. The edge's clock is simulated."""

from collections import deque
from pathlib import Path

import can
import cffi
import isotp

from edge.tests.builds import core_of, need, run, write_sources
from gridfuse_codegen import can_frames, sources, wire
from gridfuse_codegen.board import load_board
from gridfuse_codegen.plan import make_plan
from hil_tests.reports import Reports

TICK_US = 20  # what each look at the clock takes
QUEUE_FRAMES = 16

ffi = cffi.FFI()
ffi.cdef("""
    typedef struct { uint32_t id; uint8_t size, fd, data[64]; } frame;
    typedef struct {
        int (*send)(void *, const frame *);
        int (*receive)(void *, frame *);
        uint32_t (*now_us)(void *);
        void *context;
        uint8_t fd;
        uint32_t queue_frames;
        void (*idle)(void *);
    } port;
    void node_start(const port *);
    void node_poll(uint32_t);
    void node_finish_own_frame(const char *);
    int node_has_host(void);
""")


def compile_node(rig, folder):
    need("gcc")
    write_sources(make_plan(rig, load_board("host")), folder)
    code = [name for name in sources.edge_files("link", "steering") if name.endswith(".c")]
    code += ["gf_wire.c", *core_of(folder), "gf_steering_tables.c", Path(__file__).with_name("can_node.c")]
    run("gcc", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-DGF_SCALAR", "-I.", *code, "-o", "node.so", cwd=folder)
    return ffi.dlopen(str(folder / "node.so"))


class CanNode:
    """A Channel. `up` turns each frame of the host into those that arrive; `has_room` says if the edge may send."""

    def __init__(self, library, rig, fd=False, **host_settings):
        self.library, self.reports = library, Reports(rig)
        self.now_us = 2**32 - 300_000  # it wraps in most tests
        self.up, self.has_room = lambda data: [data], lambda: True
        self.answers = []  # (time, data) of the edge's ISO-TP frames
        self._request_id, self._answer_id = (
            rig.can.base_id + f.offset for f in (can_frames.REQUEST, can_frames.ANSWER)
        )
        self._to_edge, self._to_host, self._fd = deque(), deque(), fd
        settings = {"can_fd": fd, "tx_data_length": 64 if fd else 8, "max_frame_size": 2 * wire.LARGE_CHUNK_BYTES}
        settings |= {"blocksize": 0, "rx_flowcontrol_timeout": 10**6, "rx_consecutive_frame_timeout": 10**6}
        self._host = isotp.TransportLayerLogic(
            lambda _: self._to_host.popleft() if self._to_host else None,
            lambda frame: self._to_edge.extend(self.up(bytes(frame.data))),
            isotp.Address(txid=self._request_id, rxid=self._answer_id),
            params=settings | host_settings,
        )
        self._callbacks = {
            "send": ffi.callback("int(void *, const frame *)", self._edge_sends),
            "receive": ffi.callback("int(void *, frame *)", self._edge_receives),
            "now_us": ffi.callback("uint32_t(void *)", lambda _: self.after(TICK_US)),
            "idle": ffi.callback("void(void *)", self._edge_idles),
        }
        library.node_start(ffi.new("port *", self._callbacks | {"fd": 1, "queue_frames": QUEUE_FRAMES}))

    def after(self, microseconds):
        self.now_us += microseconds
        return self.now_us % 2**32

    def inject(self, *frames):
        self._to_edge.extend(frames)

    def poll(self, seconds_later=0):
        self.library.node_poll(self.after(round(1e6 * seconds_later)))

    def send(self, packets):
        for packet in packets:
            self._host.send(packet)

    def receive(self, timeout=0):
        """All that the edge has to say to what has been sent."""
        for _ in range(100_000):
            self._host.process()
            if not (self._to_edge or self._to_host or self._host.transmitting()):
                self.poll()
                return [bytes(packet) for packet in iter(self._host.recv, None)]
            self.poll()
        raise AssertionError("the host is still waiting for the edge")

    def close(self):
        pass

    def _edge_sends(self, _, frame):
        if not self.has_room():
            self.after(5000)
            return 0
        data = bytes(frame.data)[: frame.size]
        if frame.id == self._answer_id:
            self.answers.append((self.now_us, data))
            self._to_host.append(isotp.CanMessage(frame.id, can.util.len2dlc(len(data)), data, is_fd=bool(frame.fd)))
        else:
            self.reports.take(can.Message(arbitration_id=frame.id, data=data))
        return 1

    def _edge_receives(self, _, frame):
        if not self._to_edge:
            return 0
        data = self._to_edge.popleft()
        frame.id, frame.size, frame.fd, frame.data = self._request_id, len(data), self._fd, data.ljust(64, b"\0")
        return 1

    def _edge_idles(self, _):
        self._host.process()
        self.after(0 if self._to_edge else 5000)
