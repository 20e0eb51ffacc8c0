/* Classifies an edge's objects on a thread of its own. While that is busy, requests to look are passed over, so the
 * grid never waits; classes go out with the answer to a later frame. */
#ifndef GF_CLASSIFIER_H
#define GF_CLASSIFIER_H

#include <pthread.h>

#include "gf_edge.h"
#include "gf_onnx.h"

#if GF_HAS_CLASSES

typedef struct {
    gf_edge_classifier hooks;
    gf_onnx onnx;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;

    /* Under the lock */
    int busy, stopping;
    gf_evidence_book book;

    /* The thread's while it is busy */
    gf_batch batch;
    gf_view views[GF_MAX_CAMERAS];
    uint8_t *pictures[GF_MAX_CAMERAS];
    float *crops;

    uint32_t picture_frame, whole_pictures; /* the frame that they came after, and how many have arrived */
    size_t awaited_bytes, received_bytes;   /* of the next */
    gf_class classes[GF_MAX_OBJECTS];
} gf_classifier;

/* `classifier` is all zeros. Unless it is ready, `onnx.error` has the cause. */
gf_onnx_status gf_classifier_start(gf_classifier *classifier, const char *library, const char *model);

/* Runs the network once, on a blank object. Returns 0 on failure. */
int gf_classifier_try(gf_classifier *classifier);

/* Returns 0, and leaves all as it is, if the network is running: its first run on TensorRT takes minutes. */
int gf_classifier_stop(gf_classifier *classifier);

#endif
#endif
