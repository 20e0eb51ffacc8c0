#define _POSIX_C_SOURCE 200809L
#include "gf_cuda_driver.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define DRIVER "libcuda.so.1"
#define STAGING_BYTES ((size_t)8 << 20)
#define UPLOAD_PIECE ((size_t)256 << 10) /* one travels while the next is staged */
#define BLOCKS_PER_MULTIPROCESSOR 8
#define OLDEST_GPU 50
#define MOST_REGISTERS 128 /* a block on sm_53 and sm_62 has 32768 */

enum { JIT_MAX_REGISTERS = 0, JIT_ERROR_LOG_BUFFER = 5, JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6 };
enum { MULTIPROCESSOR_COUNT = 16, COMPUTE_CAPABILITY_MAJOR = 75, COMPUTE_CAPABILITY_MINOR = 76 };

#define KERNEL_NAME(name) #name "_kernel",
static const char *const kernel_names[] = {GF_EACH_KERNEL(KERNEL_NAME)};

void gf_fail(gf_driver *driver, const char *format, ...) {
    va_list values;
    if (gf_has_failed(driver)) return;
    va_start(values, format);
    vsnprintf(driver->failure, sizeof driver->failure, format, values);
    va_end(values);
    if (driver->alarm) driver->alarm(driver->failure);
}

static const char *error_text(const gf_driver *driver, int error) {
    const char *text = NULL;
    return driver->cuGetErrorString(error, &text) || !text ? "unknown error" : text;
}

static int check(gf_driver *driver, int error, const char *what) {
    if (error) gf_fail(driver, "CUDA: %s: %s (error %d)", what, error_text(driver, error), error);
    return !error;
}

/* The context is current only during a call, so any thread may call, and the application's own context stays. */
static int enter(gf_driver *driver) {
    return driver->context && check(driver, driver->cuCtxPushCurrent(driver->context), "cuCtxPushCurrent");
}

static int may_enter(gf_driver *driver) { return !gf_has_failed(driver) && enter(driver); }

static int leave(gf_driver *driver, int error, const char *what) {
    void *context;
    driver->cuCtxPopCurrent(&context);
    return check(driver, error, what);
}

#define CALL_ANYWAY(driver, name, ...) (void)(enter(driver) && leave(driver, (driver)->name(__VA_ARGS__), #name))
#define CALL(driver, name, ...) (gf_has_failed(driver) ? (void)0 : CALL_ANYWAY(driver, name, __VA_ARGS__))

static void find(gf_driver *driver, void *library, const char *symbol, void *pointer) {
    void *found = dlsym(library, symbol);
    memcpy(pointer, &found, sizeof found);
    if (!found) gf_fail(driver, "CUDA: " DRIVER " has no %s; the driver must be that of CUDA 10.2 or later", symbol);
}

static void take_gpu(gf_driver *driver) {
    const int attributes[3] = {MULTIPROCESSOR_COUNT, COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR};
    int values[3] = {0, 0, 0};
    char name[96] = "";
    if (!check(driver, driver->cuInit(0), "no GPU can be used") ||
        !check(driver, driver->cuDeviceGet(&driver->device, 0), "no GPU can be used"))
        return;
    check(driver, driver->cuDeviceGetName(name, sizeof name - 1, driver->device), "cuDeviceGetName");
    for (int k = 0; k < 3; k++)
        check(driver, driver->cuDeviceGetAttribute(&values[k], attributes[k], driver->device), "cuDeviceGetAttribute");
    driver->most_blocks = (uint32_t)values[0] * BLOCKS_PER_MULTIPROCESSOR;
    snprintf(driver->name, sizeof driver->name, "%s, sm_%d%d", name, values[1], values[2]);
    if (10 * values[1] + values[2] < OLDEST_GPU)
        gf_fail(driver, "CUDA: the GPU (%s) is older than sm_%d", driver->name, OLDEST_GPU);
    if (!gf_has_failed(driver))
        check(driver, driver->cuDevicePrimaryCtxRetain(&driver->context, driver->device), "cannot open the GPU");
}

/* The driver compiles the PTX for its GPU, and caches the result. */
static void load_kernels(gf_driver *driver) {
    char log[GF_CUDA_CAUSE_BYTES / 2] = "";
    int options[3] = {JIT_MAX_REGISTERS, JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[3] = {(void *)(uintptr_t)MOST_REGISTERS, log, (void *)(uintptr_t)(sizeof log - 1)};
    if (!may_enter(driver)) return;
    const int error = driver->cuModuleLoadDataEx(&driver->module, gf_kernels_ptx, 3, options, values);
    if (error)
        gf_fail(driver, "CUDA: cannot load the kernels: %s (error %d) %s", error_text(driver, error), error, log);
    leave(driver, 0, "");
    for (int k = 0; k < GF_KERNEL_COUNT; k++)
        CALL(driver, cuModuleGetFunction, &driver->kernels[k], driver->module, kernel_names[k]);
}

void gf_open_driver(gf_driver *driver) {
    void *library = dlopen(DRIVER, RTLD_NOW); /* never closed: it has threads of its own */
    if (!library) {
        gf_fail(driver, "CUDA needs an NVIDIA GPU and its driver, which cannot be loaded: %s", dlerror());
        return;
    }
#define FIND(name, version, parameters) find(driver, library, #name version, &driver->name);
    GF_EACH_DRIVER_CALL(FIND)
    if (!gf_has_failed(driver)) take_gpu(driver);
    load_kernels(driver);
    gf_reallocate(driver, &driver->memory, sizeof(gf_gpu));
    CALL(driver, cuMemAllocHost, &driver->staging, STAGING_BYTES);
}

void gf_close_driver(gf_driver *driver) {
    gf_lock_pages(driver, NULL, 0);
    gf_reallocate(driver, &driver->memory, 0);
    if (driver->staging) CALL_ANYWAY(driver, cuMemFreeHost, driver->staging);
    if (driver->module) CALL_ANYWAY(driver, cuModuleUnload, driver->module);
    if (driver->context) driver->cuDevicePrimaryCtxRelease(driver->device);
}

void gf_reallocate(gf_driver *driver, uint64_t *address, size_t bytes) {
    char what[64];
    if (*address) gf_await(driver), CALL_ANYWAY(driver, cuMemFree, *address);
    *address = 0;
    snprintf(what, sizeof what, "cannot have %lu MiB of the GPU's memory", (unsigned long)(bytes >> 20) + 1);
    if (bytes && may_enter(driver)) leave(driver, driver->cuMemAlloc(address, bytes), what);
}

/* Jetsons before Xavier cannot lock pages. Their downloads are as right, but the processor waits for them. */
void gf_lock_pages(gf_driver *driver, void *memory, size_t bytes) {
    if (driver->locked) gf_await(driver), CALL_ANYWAY(driver, cuMemHostUnregister, driver->locked);
    driver->locked = NULL;
    if (!memory || !may_enter(driver)) return;
    if (!driver->cuMemHostRegister(memory, bytes, 0)) driver->locked = memory;
    leave(driver, 0, "");
}

void gf_launch(gf_driver *driver, gf_kernel kernel, uint32_t blocks, const gf_gpu_arguments *arguments) {
    gf_gpu_arguments copy;
    void *parameters[2] = {&driver->memory, &copy};
    if (arguments) memcpy(&copy, arguments, sizeof copy);
    else memset(&copy, 0, sizeof copy);
    if (!blocks || !may_enter(driver)) return;
    const int error = driver->cuLaunchKernel(driver->kernels[kernel], gf_umin(blocks, driver->most_blocks), 1, 1,
                                             GF_BLOCK_THREADS, 1, 1, 0, NULL, parameters, NULL);
    leave(driver, error, kernel_names[kernel]);
}

void gf_launch_with(gf_driver *driver, gf_kernel kernel, uint32_t blocks, uint32_t number) {
    gf_gpu_arguments arguments;
    memset(&arguments, 0, sizeof arguments);
    arguments.number = number;
    gf_launch(driver, kernel, blocks, &arguments);
}

void gf_clear_on_gpu(gf_driver *driver, uint64_t to, size_t bytes) {
    CALL(driver, cuMemsetD8Async, to, 0, bytes, NULL);
}

void gf_copy_on_gpu(gf_driver *driver, uint64_t to, uint64_t from, size_t bytes) {
    CALL(driver, cuMemcpyDtoDAsync, to, from, bytes, NULL);
}

void gf_upload(gf_driver *driver, uint64_t to, const void *from, size_t bytes) {
    for (size_t done = 0; done < bytes; done += UPLOAD_PIECE) {
        const size_t size = bytes - done < UPLOAD_PIECE ? bytes - done : UPLOAD_PIECE;
        if (driver->staged + size > STAGING_BYTES) gf_await(driver);
        if (gf_has_failed(driver)) return;
        char *piece = (char *)driver->staging + driver->staged;
        memcpy(piece, (const char *)from + done, size);
        driver->staged += (size + 255) / 256 * 256;
        CALL(driver, cuMemcpyHtoDAsync, to + done, piece, size, NULL);
    }
}

void gf_download(gf_driver *driver, void *to, uint64_t from, size_t bytes) {
    if (bytes) CALL(driver, cuMemcpyDtoHAsync, to, from, bytes, NULL);
}

int gf_await(gf_driver *driver) {
    CALL_ANYWAY(driver, cuStreamSynchronize, NULL);
    driver->staged = 0;
    return !gf_has_failed(driver);
}
