/* The edge program for Linux: it serves the wire protocol on standard input and output until the input ends. */
#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "gf_classifier.h"
#include "gf_pool.h"
#include "gf_stream.h"
#if GF_HAS_CUDA
#include "gf_cuda.h"
#endif

#define WINDOW 2 /* the host prepares one frame while we work on another; a pipe holds the sender back */
#define TICK_MS 50
#define USAGE                                                                                                          \
    "usage: %s [--threads N] [--cuda] [--model FILE [--onnxruntime LIBRARY]] [--plain] [--self-test] [--version]\n"    \
    "Serves gridfuse's protocol on stdin and stdout.\n"

static void write_all(void *context, const uint8_t *bytes, size_t size) {
    (void)context;
    while (size) {
        ssize_t written = write(STDOUT_FILENO, bytes, size);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) {
            perror("cannot write to the host");
            exit(1);
        }
        bytes += written;
        size -= (size_t)written;
    }
}

/* An answer goes out in few writes, since each wakes the host. */
static void write_plain_packet(void *context, const uint8_t *packet, size_t size) {
    static uint8_t output[8 * (sizeof(uint32_t) + GF_WIRE_PACKET_BYTES)];
    static size_t used;
    const uint32_t length = (uint32_t)size;
    gf_wire_header header;
    memcpy(&header, packet, sizeof header);
    memcpy(output + used, &length, sizeof length);
    memcpy(output + used + sizeof length, packet, size);
    used += sizeof length + size;
    if (header.kind == GF_WIRE_RESULT && used + sizeof length + GF_WIRE_PACKET_BYTES <= sizeof output) return;
    write_all(context, output, used);
    used = 0;
}

static uint32_t clock_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint32_t)now.tv_sec * 1000000u + (uint32_t)(now.tv_nsec / 1000);
}

/* These three return what `read` does. */
static ssize_t read_all(uint8_t *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = read(STDIN_FILENO, bytes + done, size - done);
        if (got > 0) done += (size_t)got;
        else if (got == 0 || errno != EINTR) return got;
    }
    return 1;
}

static ssize_t take_plain_packet(gf_stream *stream) {
    static uint8_t packet[GF_WIRE_PACKET_BYTES];
    uint32_t size;
    ssize_t status = read_all((uint8_t *)&size, sizeof size);
    if (status > 0 && size > sizeof packet) {
        errno = EMSGSIZE;
        return -1;
    }
    if (status > 0 && (status = read_all(packet, size)) > 0) gf_edge_receive_plain(&stream->edge, packet, size);
    return status;
}

static ssize_t take_coded_bytes(gf_stream *stream) {
    static uint8_t input[1 << 16];
    ssize_t size = read(STDIN_FILENO, input, sizeof input);
    if (size > 0) gf_stream_receive(stream, input, (size_t)size);
    return size;
}

static int serve(gf_stream *stream, int plain) {
    /* Ctrl-C reaches a whole pipeline, and the host still wants its last results. By hand, it should stop us. */
    if (!isatty(STDIN_FILENO)) signal(SIGINT, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        struct pollfd host = {STDIN_FILENO, POLLIN, 0};
        ssize_t size;
        gf_edge_tick(&stream->edge, clock_us());
        if (poll(&host, 1, gf_edge_is_stale(&stream->edge) ? -1 : TICK_MS) < 1) continue;
        size = plain ? take_plain_packet(stream) : take_coded_bytes(stream);
        if (size == 0) return 0;
        if (size < 0 && errno != EINTR) {
            perror("cannot read from the host");
            return 1;
        }
    }
}

static int self_test(gf_edge *edge) {
    int passed = gf_edge_self_test(edge);
    printf("self-test %s (%s)\n", passed ? "passed" : "FAILED", gf_fuser_path(&edge->fuser));
    return !passed;
}

/* Without ONNX Runtime the edge offers no classes, and the host works them out. */
static int run(gf_stream *stream, int testing, int plain, const char *model, const char *runtime) {
#if GF_HAS_CLASSES
    static gf_classifier classifier;
    const gf_onnx_status found = model ? gf_classifier_start(&classifier, runtime, model) : GF_ONNX_NO_RUNTIME;
    if (found == GF_ONNX_READY && (!testing || gf_classifier_try(&classifier))) {
        int status;
        if (testing) printf("classifier: %s\n", classifier.onnx.provider);
        stream->edge.classifier = &classifier.hooks;
        status = testing ? self_test(&stream->edge) : serve(stream, plain);
        if (!gf_classifier_stop(&classifier)) _exit(status); /* `exit` would free the runtime under its thread */
        return status;
    }
    if (found != GF_ONNX_NO_RUNTIME) {
        fprintf(stderr, "%s: cannot use this model: %s\n", model, classifier.onnx.error);
        return 1;
    }
    if (model && testing) printf("classifier: none (%s)\n", classifier.onnx.error);
#endif
    (void)model, (void)runtime;
    return testing ? self_test(&stream->edge) : serve(stream, plain);
}

/* 0 unless the text is a positive number. More threads than the build can use would only idle. */
static uint32_t thread_count(const char *text) {
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 1) return 0;
    return (uint32_t)(count < (long)GF_MAX_THREADS ? count : (long)GF_MAX_THREADS);
}

/* Better no answer than a wrong one: the host sees the link close, and the cause. */
static void give_up(const char *cause) {
    fprintf(stderr, "%s\n", cause);
    _exit(1);
}

static gf_workers *start_gpu(const gf_workers *pool) {
    gf_workers *gpu = NULL;
#if GF_HAS_CUDA
    char cause[GF_CUDA_CAUSE_BYTES];
    gpu = gf_cuda_start(pool, give_up, cause);
#else
    const char *cause = "--cuda: the board " GF_BOARD " has no cuda_arch, so this program has no CUDA back end";
    (void)pool;
#endif
    if (!gpu) give_up(cause);
    return gpu;
}

int main(int argc, char **argv) {
    static gf_stream stream;
    static gf_cell grid[GF_CELLS];
    gf_edge_port port = {write_all, NULL, NULL, WINDOW, 0};
    gf_workers *pool = NULL, *gpu = NULL;
    const char *model = NULL, *runtime = NULL;
    uint32_t threads = 1;
    int i, status, testing = 0, plain = 0, cuda = 0;

    for (i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "--version")) {
            printf("gridfuse edge %s, protocol %u, board %s, rig %016llx, %s\n", GF_GENERATOR_VERSION, GF_WIRE_VERSION,
                   GF_BOARD, (unsigned long long)GF_RIG_HASH, gf_vector_path());
            return 0;
        } else if (!strcmp(argv[i], "--help")) {
            printf(USAGE, argv[0]);
            return 0;
        } else if (!strcmp(argv[i], "--self-test")) {
            testing = 1;
        } else if (!strcmp(argv[i], "--plain")) {
            plain = 1;
        } else if (!strcmp(argv[i], "--cuda")) {
            cuda = 1;
        } else if (!strcmp(argv[i], "--model") && i + 1 < argc) {
            model = argv[++i];
        } else if (!strcmp(argv[i], "--onnxruntime") && i + 1 < argc) {
            runtime = argv[++i];
        } else if (!strcmp(argv[i], "--threads")) {
            if (++i == argc || !(threads = thread_count(argv[i]))) {
                fprintf(stderr, "--threads needs a whole number, 1 or more\n");
                return 2;
            }
        } else {
            fprintf(stderr, "unknown argument %s\n" USAGE, argv[i], argv[0]);
            return 2;
        }
    }
    if (threads > 1 && !(pool = gf_pool_start(threads))) {
        fprintf(stderr, "cannot start %lu threads\n", (unsigned long)threads);
        return 1;
    }
    if (cuda) gpu = start_gpu(pool);
    port.workers = gpu ? gpu : pool;
    if (plain) port.send = write_plain_packet;
    if (plain) gf_edge_init(&stream.edge, &port, grid);
    else gf_stream_init(&stream, &port, grid);
    status = run(&stream, testing, plain, model, runtime);
#if GF_HAS_CUDA
    gf_cuda_stop(gpu);
#endif
    if (pool) gf_pool_stop(pool);
    return status;
}
