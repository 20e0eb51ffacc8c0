/* The classifier's network in ONNX Runtime, whose library is loaded at run time: any release from 1.11 on. */
#ifndef GF_ONNX_H
#define GF_ONNX_H

#include "gf_classes.h"

typedef struct {
    void (*const *api)(void);
    void *environment, *session, *memory;
    const char *provider; /* "tensorrt", "cuda" or "cpu" */
    uint32_t side;        /* of a crop */
    char error[512];
} gf_onnx;

typedef enum { GF_ONNX_READY, GF_ONNX_NO_RUNTIME, GF_ONNX_BAD_MODEL } gf_onnx_status;

/* `library` is NULL for the system's. Unless it is ready, `error` has the cause and there is nothing to close. */
gf_onnx_status gf_onnx_open(gf_onnx *onnx, const char *library, const char *model);

/* `crops` has room for GF_MAX_LOOKS of them. Returns 0 on failure, with the cause in `error`. */
int gf_onnx_run(gf_onnx *onnx, gf_batch *batch, float *crops, float *crop_logits, float *patch_logits);

void gf_onnx_close(gf_onnx *onnx);

#endif
