/* The few things that the back end asks of NVIDIA's driver. Work is queued in order, on the default stream.
 *
 * The first failure is kept, and after it calls only wait for what is queued, and let go of what is held.
 */
#ifndef GF_CUDA_DRIVER_H
#define GF_CUDA_DRIVER_H

#include "gf_cuda.h"
#include "gf_gpu.h"

#define GF_KERNEL_NUMBER(name) name##_kernel,
typedef enum { GF_EACH_KERNEL(GF_KERNEL_NUMBER) GF_KERNEL_COUNT } gf_kernel;

/* The name, its symbol's version, and the parameters, as in cuda.h. All of them are in CUDA 10.2. */
#define GF_EACH_DRIVER_CALL(DO)                                                                                        \
    DO(cuGetErrorString, "", (int error, const char **text))                                                           \
    DO(cuInit, "", (unsigned flags))                                                                                   \
    DO(cuDeviceGet, "", (int *device, int ordinal))                                                                    \
    DO(cuDeviceGetName, "", (char *name, int size, int device))                                                        \
    DO(cuDeviceGetAttribute, "", (int *value, int attribute, int device))                                              \
    DO(cuDevicePrimaryCtxRetain, "", (void **context, int device))                                                     \
    DO(cuDevicePrimaryCtxRelease, "", (int device))                                                                    \
    DO(cuCtxPushCurrent, "_v2", (void *context))                                                                       \
    DO(cuCtxPopCurrent, "_v2", (void **context))                                                                       \
    DO(cuModuleLoadDataEx, "", (void **module, const void *image, unsigned count, int *options, void **values))        \
    DO(cuModuleUnload, "", (void *module))                                                                             \
    DO(cuModuleGetFunction, "", (void **function, void *module, const char *name))                                     \
    DO(cuMemAlloc, "_v2", (uint64_t *address, size_t bytes))                                                           \
    DO(cuMemFree, "_v2", (uint64_t address))                                                                           \
    DO(cuMemAllocHost, "_v2", (void **memory, size_t bytes))                                                           \
    DO(cuMemFreeHost, "", (void *memory))                                                                              \
    DO(cuMemHostRegister, "_v2", (void *memory, size_t bytes, unsigned flags))                                         \
    DO(cuMemHostUnregister, "", (void *memory))                                                                        \
    DO(cuMemcpyHtoDAsync, "_v2", (uint64_t to, const void *from, size_t bytes, void *stream))                          \
    DO(cuMemcpyDtoHAsync, "_v2", (void *to, uint64_t from, size_t bytes, void *stream))                                \
    DO(cuMemcpyDtoDAsync, "_v2", (uint64_t to, uint64_t from, size_t bytes, void *stream))                             \
    DO(cuMemsetD8Async, "", (uint64_t to, unsigned char byte, size_t bytes, void *stream))                             \
    DO(cuStreamSynchronize, "", (void *stream))                                                                        \
    DO(cuLaunchKernel, "",                                                                                             \
       (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,         \
        unsigned block_z, unsigned shared_bytes, void *stream, void **parameters, void **extra))

#define GF_DRIVER_POINTER(name, version, parameters) int(*name) parameters;

typedef struct {
    GF_EACH_DRIVER_CALL(GF_DRIVER_POINTER)
    int device;
    void *context, *module, *kernels[GF_KERNEL_COUNT];
    uint32_t most_blocks;
    uint64_t memory; /* a gf_gpu */
    void *staging;   /* page-locked, for uploads */
    size_t staged;
    void *locked;
    gf_cuda_alarm alarm;
    char name[128], failure[GF_CUDA_CAUSE_BYTES];
} gf_driver;

#define GF_ON(driver, field) ((driver)->memory + offsetof(gf_gpu, field))
#define GF_SIZE_ON_GPU(field) sizeof(((gf_gpu *)0)->field)

extern const char gf_kernels_ptx[];

/* `driver` starts as zeros. Close it even if opening fails. */
void gf_open_driver(gf_driver *driver);
void gf_close_driver(gf_driver *driver);
void gf_fail(gf_driver *driver, const char *format, ...);
GF_INLINE int gf_has_failed(const gf_driver *driver) { return driver->failure[0] != 0; }

/* Replaces an allocation, or none if *address is 0, by one of another size, or by none. */
void gf_reallocate(gf_driver *driver, uint64_t *address, size_t bytes);

/* Lets downloads to this memory run while the processor works, if the GPU can. It replaces any that was locked. */
void gf_lock_pages(gf_driver *driver, void *memory, size_t bytes);

/* Kernels stride over their work, so `blocks` is only how many could be used. `arguments` may be NULL. */
void gf_launch(gf_driver *driver, gf_kernel kernel, uint32_t blocks, const gf_gpu_arguments *arguments);
void gf_launch_with(gf_driver *driver, gf_kernel kernel, uint32_t blocks, uint32_t number);
void gf_clear_on_gpu(gf_driver *driver, uint64_t to, size_t bytes);
void gf_copy_on_gpu(gf_driver *driver, uint64_t to, uint64_t from, size_t bytes);
void gf_upload(gf_driver *driver, uint64_t to, const void *from, size_t bytes); /* `from` is free on return */
void gf_download(gf_driver *driver, void *to, uint64_t from, size_t bytes);     /* `to` is valid after gf_await */
int gf_await(gf_driver *driver);                                                /* whether all went well */

#endif
