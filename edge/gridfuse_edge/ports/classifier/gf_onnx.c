#define _POSIX_C_SOURCE 200809L

#include "gf_onnx.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Places in the table of version 1 of the C API, which later releases only add to. */
enum {
    GET_ERROR_MESSAGE = 2,
    CREATE_ENV = 3,
    DISABLE_TELEMETRY = 6,
    CREATE_SESSION = 7,
    RUN = 9,
    CREATE_OPTIONS = 10,
    SET_THREADS = 24,
    GET_INPUT_TYPE = 33,
    WRAP_TENSOR = 49,
    GET_TENSOR_DATA = 51,
    AS_TENSOR_TYPE = 55,
    GET_ELEMENT_TYPE = 60,
    GET_RANK = 61,
    GET_DIMENSIONS = 62,
    GET_ELEMENT_COUNT = 64,
    GET_TENSOR_TYPE = 65,
    CREATE_CPU_MEMORY = 69,
    RELEASE_ENV = 92,
    RELEASE_STATUS = 93,
    RELEASE_MEMORY = 94,
    RELEASE_SESSION = 95,
    RELEASE_VALUE = 96,
    RELEASE_TYPE = 98,
    RELEASE_TENSOR_TYPE = 99,
    RELEASE_OPTIONS = 100
};
enum { API_VERSION = 1, LOG_ONLY_FATAL = 4, FLOAT_ELEMENTS = 1, INPUTS = 3, OUTPUTS = 2 };

/* Calls a function that returns a status, and gives 1 if that is success. */
#define SUCCEEDS(onnx, place, types, arguments) succeeded(onnx, ((void *(*)types)(onnx)->api[place])arguments)

typedef struct {
    void (*const *(*get_api)(uint32_t version))(void);
} api_base;

static void release(const gf_onnx *onnx, int place, void *thing) {
    if (thing) ((void (*)(void *))onnx->api[place])(thing);
}

static int fail(gf_onnx *onnx, const char *cause) {
    snprintf(onnx->error, sizeof onnx->error, "%s", cause);
    return 0;
}

static int succeeded(gf_onnx *onnx, void *status) {
    if (!status) return 1;
    fail(onnx, ((const char *(*)(void *))onnx->api[GET_ERROR_MESSAGE])(status));
    release(onnx, RELEASE_STATUS, status);
    return 0;
}

/* ISO C has no cast from dlsym's result to a function. */
static int find(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static void *load_runtime(gf_onnx *onnx, const char *path) {
    const api_base *(*get_base)(void);
    void *library;
    setenv("ORT_DISABLE_TELEMETRY", "1", 1); /* newer runtimes start an uploader as they load */
    library = dlopen(path ? path : "libonnxruntime.so", RTLD_NOW);
    if (!library && !path) library = dlopen("libonnxruntime.so.1", RTLD_NOW);
    if (!library || !find(library, "OrtGetApiBase", &get_base)) return fail(onnx, dlerror()), NULL;
    onnx->api = get_base()->get_api(API_VERSION);
    return onnx->api ? library : (fail(onnx, "the library does not offer version 1 of its C API"), NULL);
}

/* What a provider cannot run falls to the next, so TensorRT is given CUDA behind it. */
static int open_session(gf_onnx *onnx, void *library, const char *model, int first) {
    static const char *const NAMES[] = {"tensorrt", "cuda", "cpu"};
    static const char *const APPEND[] = {"OrtSessionOptionsAppendExecutionProvider_Tensorrt",
                                         "OrtSessionOptionsAppendExecutionProvider_CUDA"};
    void *options = NULL, *(*append)(void *, int);
    int ready = SUCCEEDS(onnx, CREATE_OPTIONS, (void **), (&options)) &&
                SUCCEEDS(onnx, SET_THREADS, (void *, int), (options, 1));
    onnx->provider = NAMES[first];
    for (; ready && first < 2; first++)
        ready = find(library, APPEND[first], &append) && succeeded(onnx, append(options, 0));
    ready = ready && SUCCEEDS(onnx, CREATE_SESSION, (void *, const char *, void *, void **),
                              (onnx->environment, model, options, &onnx->session));
    release(onnx, RELEASE_OPTIONS, options);
    return ready;
}

static int read_side(gf_onnx *onnx) {
    void *type = NULL, *tensor = NULL;
    int64_t shape[4] = {0, 0, 0, 0};
    size_t input, rank = 0;
    for (input = 0; input < INPUTS && !(rank == 4 && shape[1] == 3); input++) {
        if (!SUCCEEDS(onnx, GET_INPUT_TYPE, (void *, size_t, void **), (onnx->session, input, &type))) break;
        if (SUCCEEDS(onnx, AS_TENSOR_TYPE, (void *, void **), (type, &tensor)) && tensor &&
            SUCCEEDS(onnx, GET_RANK, (void *, size_t *), (tensor, &rank)) && rank == 4)
            SUCCEEDS(onnx, GET_DIMENSIONS, (void *, int64_t *, size_t), (tensor, shape, rank));
        release(onnx, RELEASE_TYPE, type);
    }
    onnx->side = (uint32_t)shape[3];
    return (shape[1] == 3 && shape[3] >= 1 && shape[3] <= GF_MAX_CROP_SIDE) ||
           fail(onnx, "it is not a gridfuse classifier, which takes crops, patches and motions");
}

gf_onnx_status gf_onnx_open(gf_onnx *onnx, const char *path, const char *model) {
    void *library;
    int provider = 0;
    memset(onnx, 0, sizeof *onnx);
    if (!(library = load_runtime(onnx, path))) return GF_ONNX_NO_RUNTIME;
    if (!SUCCEEDS(onnx, CREATE_ENV, (int, const char *, void **), (LOG_ONLY_FATAL, "gridfuse", &onnx->environment)))
        return GF_ONNX_NO_RUNTIME;
    SUCCEEDS(onnx, DISABLE_TELEMETRY, (void *), (onnx->environment));
    while (provider < 3 && !open_session(onnx, library, model, provider)) provider++;
    if (provider < 3 && read_side(onnx) &&
        SUCCEEDS(onnx, CREATE_CPU_MEMORY, (int, int, void **), (0, 0, &onnx->memory)))
        return GF_ONNX_READY;
    gf_onnx_close(onnx);
    return GF_ONNX_BAD_MODEL;
}

static int wrap(gf_onnx *onnx, float *values, const int64_t *shape, size_t rank, void **tensor) {
    size_t bytes = sizeof *values, i;
    for (i = 0; i < rank; i++) bytes *= (size_t)shape[i];
    return SUCCEEDS(onnx, WRAP_TENSOR, (void *, void *, size_t, const int64_t *, size_t, int, void **),
                    (onnx->memory, values, bytes, shape, rank, FLOAT_ELEMENTS, tensor));
}

static int copy_logits(gf_onnx *onnx, void *tensor, int64_t rows, float *logits) {
    void *type = NULL, *values = NULL;
    size_t count = 0;
    int elements = 0;
    int read = SUCCEEDS(onnx, GET_TENSOR_TYPE, (void *, void **), (tensor, &type)) &&
               SUCCEEDS(onnx, GET_ELEMENT_TYPE, (void *, int *), (type, &elements)) &&
               SUCCEEDS(onnx, GET_ELEMENT_COUNT, (void *, size_t *), (type, &count)) &&
               SUCCEEDS(onnx, GET_TENSOR_DATA, (void *, void **), (tensor, &values));
    release(onnx, RELEASE_TENSOR_TYPE, type);
    if (!read) return 0;
    if (elements != FLOAT_ELEMENTS || count != (size_t)rows * GF_CLASSES)
        return fail(onnx, "it does not give a float for each class");
    if (count) memcpy(logits, values, count * sizeof *logits);
    return 1;
}

int gf_onnx_run(gf_onnx *onnx, gf_batch *batch, float *crops, float *crop_logits, float *patch_logits) {
    static const char *const INPUT_NAMES[INPUTS] = {"crops", "patches", "motions"};
    static const char *const OUTPUT_NAMES[OUTPUTS] = {"crop_evidence", "patch_evidence"};
    /* TensorRT builds its engine anew for each new size, so accelerators always get a full batch. */
    const int padded = strcmp(onnx->provider, "cpu") != 0;
    const int64_t crop_rows = padded ? GF_MAX_LOOKS : batch->crop_count;
    const int64_t patch_rows = padded ? GF_MAX_LOOKS : batch->patch_count;
    const int64_t crop_shape[] = {crop_rows, 3, onnx->side, onnx->side};
    const int64_t patch_shape[] = {patch_rows, 2, GF_PATCH_SIDE, GF_PATCH_SIDE}, motion_shape[] = {patch_rows, 3};
    void *inputs[INPUTS] = {NULL, NULL, NULL}, *outputs[OUTPUTS] = {NULL, NULL};
    int i, done = wrap(onnx, crops, crop_shape, 4, inputs) && wrap(onnx, *batch->patches, patch_shape, 4, inputs + 1) &&
                  wrap(onnx, *batch->motions, motion_shape, 2, inputs + 2);
    done = done &&
           SUCCEEDS(onnx, RUN,
                    (void *, void *, const char *const *, void **, size_t, const char *const *, size_t, void **),
                    (onnx->session, NULL, INPUT_NAMES, inputs, INPUTS, OUTPUT_NAMES, OUTPUTS, outputs)) &&
           copy_logits(onnx, outputs[0], crop_rows, crop_logits) &&
           copy_logits(onnx, outputs[1], patch_rows, patch_logits);
    for (i = 0; i < INPUTS; i++) release(onnx, RELEASE_VALUE, inputs[i]);
    for (i = 0; i < OUTPUTS; i++) release(onnx, RELEASE_VALUE, outputs[i]);
    return done;
}

void gf_onnx_close(gf_onnx *onnx) {
    release(onnx, RELEASE_MEMORY, onnx->memory);
    release(onnx, RELEASE_SESSION, onnx->session);
    release(onnx, RELEASE_ENV, onnx->environment);
}
