/* The edge's application loop: packets in, calls of gf.h, packets out.
 *
 * On a transport that keeps packets whole, such as ISO-TP, give each one to gf_edge_receive. On a byte stream, such
 * as a UART or a pipe, use gf_stream.h. These hold for any input:
 *  1. A frame is tracked and answered only if all of its packets came intact, once and in order.
 *  2. Every frame of a session is counted once: done, lost or refused.
 *  3. You own all memory, and `send` is called only from within gf_edge_receive and gf_edge_tick.
 *  4. Results go out once, in answer to their frame. With gf_edge_tick, they are stale GF_STALE_US after it.
 */
#ifndef GF_EDGE_H
#define GF_EDGE_H

#include "gf.h"
#include "gf_coding.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    gf_packet_handler send; /* must have sent or copied the packet when it returns */
    void *context;
    const gf_workers *workers; /* NULL for one thread */
    uint32_t window;           /* how many frames the transport can hold unanswered: 1 without flow control */
    uint32_t buffer_bytes;     /* how many received bytes can wait; 0 if the transport holds the sender back itself */
} gf_edge_port;

#define GF_EDGE_SLICE_CELLS (GF_WIRE_ROOMY ? 4096u : 256u)

#define GF_HAS_CLASSES (GF_HAS_CLOUDS && GF_HAS_TRACKER)

/* What names the objects; gf_classifier.h has one. It may read the edge's `grid`, `tracker`, `frame` and `finished`. */
struct gf_edge;
typedef struct {
    void (*take)(void *context, const struct gf_edge *edge, uint16_t kind, const uint8_t *body, size_t size);
    uint32_t (*classes)(void *context, const struct gf_edge *edge, const gf_class **classes);
    void (*forget)(void *context);
    void *context;
    const char *provider;
} gf_edge_classifier;

/* The fields are private, but for `classifier`, `health`, and for `fuser`, `tracker` and `grid` as gf_edge_finish
 * describes. */
typedef struct gf_edge {
    gf_fuser fuser;
#if GF_HAS_TRACKER
    gf_tracker tracker;
    uint8_t slice[GF_EDGE_SLICE_CELLS]; /* of a filtered plane */
#endif
#if GF_HAS_CLASSES
    const gf_edge_classifier *classifier; /* NULL after gf_edge_init */
    uint32_t tracked;                     /* the sequence number of the frame in `grid` */
#endif
    gf_cell *grid;
    gf_edge_port port;
    const gf_edge_port *answering; /* the port of the packet in hand */
    gf_wire_health health;         /* add your drivers' losses to `overruns` */

    gf_frame frame;             /* the latest that was finished */
    uint32_t finished;          /* how many were, ever */
    uint32_t frame_us, host_us; /* the first ticks after that frame, and after the host's latest packet */
    uint8_t new_frame, new_packet, has_host, grid_is_whole;

    uint8_t in_session, in_frame, session_on_port, is_plain;
    uint32_t session;   /* the sequence number of its hello */
    uint32_t settled;   /* the last frame that is over */
    uint16_t next_part; /* of the frame after that */
    gf_wire_begin begun;

    uint16_t reading_kind;
    gf_wire_request announced;
    size_t reading_bytes, received_bytes;
    gf_wire_failed failure; /* describes the latest reading, in case it fails */
    union {
        uint16_t beams[GF_MAX_BEAMS + 1]; /* C has no empty arrays */
        uint8_t prepared[GF_MAX_PREPARED];
#if GF_HAS_CLOUDS
        float points[4 * GF_MAX_POINTS + 1];
#endif
    } reading;

#if GF_HAS_STEERING
    uint32_t retina_sequence, retina_bytes; /* of the latest, and how much of it has come */
    uint8_t retina[GF_RETINA_PIXELS];
#endif
#if GF_STEERS_BY_GRID
    gf_steering steering; /* on `frame` */
#endif

    gf_wire_header reply;
    uint8_t outgoing[GF_WIRE_PACKET_BYTES];
} gf_edge;

/* `port` is copied. `grid` has GF_CELLS cells; it is separate so that it can lie in another memory bank. */
void gf_edge_init(gf_edge *edge, const gf_edge_port *port, gf_cell *grid);

/* Takes one packet with its CRC. Pass size 0 for one that the transport knows to be damaged. */
void gf_edge_receive(gf_edge *edge, const uint8_t *packet, size_t size);

/* The same for a fast transport that damages nothing. No CRC is checked or made, and planes go without runs. */
void gf_edge_receive_plain(gf_edge *edge, const uint8_t *packet, size_t size);

/* gf_edge_receive for a second transport: the answer goes to `port`, whose `workers` are not used. */
void gf_edge_receive_on(gf_edge *edge, const gf_edge_port *port, const uint8_t *packet, size_t size);

/* Call this often, with a steady clock that may wrap. When frames stop, the edge turns stale and tells its host. */
void gf_edge_tick(gf_edge *edge, uint32_t now_us);

/* 1 before the first frame, and once frames have stopped. Do not act on the grid or the objects then. */
int gf_edge_is_stale(const gf_edge *edge);

/* Whether a host has sent anything within GF_EDGE_HOST_US. */
#define GF_EDGE_HOST_US 5000000u
int gf_edge_has_host(const gf_edge *edge);

/* For an edge with its own scanner and no host: call gf_begin_frame and gf_add_scan with its `fuser` and `grid`, and
 * then this, which tracks the frame. It ends any session, since the tracker no longer follows the host's frames. */
void gf_edge_finish(gf_edge *edge, const gf_frame *frame);

/* gf_self_test on the edge's own memory. It ends any session. */
int gf_edge_self_test(gf_edge *edge);

#ifdef __cplusplus
}
#endif
#endif
