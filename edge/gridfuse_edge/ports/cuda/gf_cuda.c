/* Starts and stops the CUDA back end. */
#include <stdlib.h>
#include <string.h>

#include "gf_cuda_state.h"

static void test_self(gf_cuda *cuda) {
    struct {
        gf_fuser fuser;
        gf_cell grid[GF_CELLS];
#if GF_HAS_TRACKER
        gf_tracker tracker;
#endif
    } *scene = calloc(1, sizeof *scene);
    void *tracker = NULL;
    if (!scene) {
        gf_fail(&cuda->driver, "CUDA: no memory for the self-test");
        return;
    }
    gf_fuser_init(&scene->fuser, &cuda->workers);
#if GF_HAS_TRACKER
    gf_tracker_init(tracker = &scene->tracker, &cuda->workers);
#endif
    if (!gf_self_test(&scene->fuser, tracker, scene->grid))
        gf_fail(&cuda->driver, "CUDA: the GPU (%s) failed the self-test: its bytes are not the processor's",
                cuda->driver.name);
    gf_lock_pages(&cuda->driver, NULL, 0);
#if GF_HAS_TRACKER
    cuda->tracker = NULL;
#endif
    cuda->grid = NULL;
    free(scene);
}

gf_workers *gf_cuda_start(const gf_workers *threads, gf_cuda_alarm alarm, char cause[GF_CUDA_CAUSE_BYTES]) {
    gf_cuda *cuda = calloc(1, sizeof *cuda);
    if (!cuda) {
        strcpy(cause, "CUDA: out of memory");
        return NULL;
    }
    cuda->workers = gf_usable_workers(threads);
    cuda->workers.device = &cuda->device;
    gf_offer_fusion(&cuda->device);
#if GF_HAS_TRACKER
    gf_offer_tracking(&cuda->device);
#endif
    gf_open_driver(&cuda->driver);
    if (!gf_has_failed(&cuda->driver)) test_self(cuda);
    strcpy(cause, cuda->driver.failure);
    if (gf_has_failed(&cuda->driver)) {
        gf_cuda_stop(&cuda->workers);
        return NULL;
    }
    cuda->driver.alarm = alarm;
    return &cuda->workers;
}

const char *gf_cuda_failure(const gf_workers *workers) {
    const gf_driver *driver = &gf_cuda_of(workers->device)->driver;
    return gf_has_failed(driver) ? driver->failure : NULL;
}

const char *gf_cuda_name(const gf_workers *workers) { return gf_cuda_of(workers->device)->driver.name; }

void gf_cuda_stop(gf_workers *workers) {
    if (!workers) return;
    gf_cuda *cuda = gf_cuda_of(workers->device);
    cuda->driver.alarm = NULL;
#if GF_HAS_TRACKER
    gf_reallocate(&cuda->driver, &cuda->standing_on_gpu, 0);
    free(cuda->standing);
#endif
    gf_close_driver(&cuda->driver);
    free(cuda);
}
