/* A stand-in for libcuda.so.1, as strict as a real one may be.
 *
 * Work is only queued, until the stream is waited for. The GPU's memory starts as rubbish and faults if the host
 * touches it. A module is its PTX, translated for the processor, and found in STAND_IN_KERNELS by its CRC-32.
 * STAND_IN_FAULT is "CALL N", to fail that call from its Nth time, or "skip KERNEL".
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    INVALID_VALUE = 1,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NOT_FOUND = 500,
    LAUNCH_FAILED = 719,
    FAULT = 999
};
#define PAGE 65536
#define MOST 4096

typedef struct {
    int (*launch)(void *function, uint32_t blocks, uint32_t threads, void **parameters, uint64_t (*room)(uint64_t));
    void *function;
    size_t argument_bytes;
} kernel;

typedef struct {
    char *to;
    const char *from; /* NULL to fill */
    size_t bytes;
    const kernel *kernel;
    uint32_t blocks, threads, byte;
    uint64_t memory, arguments[64];
} work;

static struct {
    char *start;
    size_t bytes;
} allocations[64];
static work queue[MOST];
static size_t queued;
static __thread int depth;
long stand_in_launches, stand_in_waits, stand_in_bytes_up, stand_in_bytes_down, stand_in_held;

static int fault(const char *call) {
    static char last[128];
    static long calls;
    const char *wanted = getenv("STAND_IN_FAULT");
    if (strcmp(last, wanted = wanted ? wanted : "")) snprintf(last, sizeof last, "%s", wanted), calls = 0;
    const size_t length = strlen(call);
    return !strncmp(wanted, call, length) && wanted[length] == ' ' && ++calls >= atol(wanted + length);
}

#define MAY_FAIL()                                                                                                     \
    if (fault(__func__)) return FAULT
#define IN_CONTEXT()                                                                                                   \
    MAY_FAIL();                                                                                                        \
    if (!depth) return INVALID_CONTEXT

static size_t whole_pages(size_t bytes) { return (bytes + PAGE - 1) / PAGE * PAGE; }

static uint64_t bytes_from(uint64_t address) {
    for (int k = 0; k < 64; k++) {
        const uint64_t before = address - (uint64_t)allocations[k].start;
        if (allocations[k].start && before < allocations[k].bytes) return allocations[k].bytes - before;
    }
    return 0;
}

static int is_on_gpu(uint64_t address, size_t bytes) { return bytes_from(address) >= bytes; }

static void protect(int access) {
    for (int k = 0; k < 64; k++) {
        if (allocations[k].start) mprotect(allocations[k].start, whole_pages(allocations[k].bytes), access);
    }
}

static int drain(void) {
    int well = 1;
    protect(PROT_READ | PROT_WRITE);
    for (work *next = queue; next < queue + queued && well; next++) {
        void *parameters[2] = {&next->memory, next->arguments};
        if (next->kernel)
            well = next->kernel->launch(next->kernel->function, next->blocks, next->threads, parameters, bytes_from);
        else if (next->from) memcpy(next->to, next->from, next->bytes);
        else memset(next->to, (int)next->byte, next->bytes);
    }
    protect(PROT_NONE);
    queued = 0;
    return well ? 0 : LAUNCH_FAILED;
}

static int enqueue(int is_valid, work next) {
    if (!is_valid) return INVALID_VALUE;
    queue[queued++] = next;
    return queued == MOST ? drain() : 0;
}

int cuGetErrorString(int error, const char **text) { return *text = error == FAULT ? "injected" : "misused", 0; }
int cuInit(unsigned flags) { return fault(__func__) ? FAULT : flags != 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = 7, ordinal != 0; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, (size_t)size, "Stand-in"), device != 7; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return stand_in_held++, *context = queue, device != 7; }
int cuDevicePrimaryCtxRelease(int device) { return stand_in_held--, device != 7; }
int cuCtxPushCurrent_v2(void *context) { return context == queue ? (depth++, 0) : INVALID_CONTEXT; }
int cuCtxPopCurrent_v2(void **context) { return *context = queue, depth-- ? 0 : INVALID_CONTEXT; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 16 ? 1 : attribute == 75 ? 5 : attribute == 76 ? 3 : -1; /* as a Jetson Nano */
    return device != 7 || *value < 0;
}

int cuModuleLoadDataEx(void **module, const char *ptx, unsigned count, int *options, void **values) {
    IN_CONTEXT();
    char path[4096];
    uint32_t crc = UINT32_MAX;
    for (const char *at = ptx; *at; at++) {
        crc ^= (uint8_t)*at;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
    }
    snprintf(path, sizeof path, "%s/%08x.so", getenv("STAND_IN_KERNELS"), ~crc);
    if (!(*module = dlopen(path, RTLD_NOW))) return fprintf(stderr, "%s\n", dlerror()), INVALID_IMAGE;
    return stand_in_held++, 0;
}

int cuModuleUnload(void *module) { return stand_in_held--, !module; }

int cuModuleGetFunction(kernel **function, void *module, const char *name) {
    IN_CONTEXT();
    char size[128];
    snprintf(size, sizeof size, "%s_argument_bytes", name);
    if (!dlsym(module, size)) return NOT_FOUND;
    const kernel found = {dlsym(module, "stand_in_launch"), dlsym(module, name), *(size_t *)dlsym(module, size)};
    *function = memcpy(malloc(sizeof found), &found, sizeof found);
    const char *wanted = getenv("STAND_IN_FAULT");
    if (wanted && !strncmp(wanted, "skip ", 5) && !strcmp(wanted + 5, name)) (*function)->function = NULL;
    return 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t bytes) {
    IN_CONTEXT();
    int k = 0;
    while (k < 64 && allocations[k].start) k++;
    if (k == 64 || !bytes) return INVALID_VALUE;
    char *start = mmap(NULL, whole_pages(bytes) + PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(start, 0xA5, bytes);
    mprotect(start, whole_pages(bytes) + PAGE, PROT_NONE);
    allocations[k].start = start, allocations[k].bytes = bytes;
    return *address = (uint64_t)start, stand_in_held++, 0;
}

int cuMemFree_v2(uint64_t address) {
    for (int k = 0; k < 64; k++) {
        if ((uint64_t)allocations[k].start != address) continue;
        munmap(allocations[k].start, whole_pages(allocations[k].bytes) + PAGE);
        return allocations[k].start = NULL, stand_in_held--, 0;
    }
    return INVALID_VALUE;
}

int cuMemAllocHost_v2(void **memory, size_t bytes) { return stand_in_held++, !(*memory = malloc(bytes)); }
int cuMemFreeHost(void *memory) { return free(memory), stand_in_held--, 0; }
int cuMemHostUnregister(void *memory) { return stand_in_held--, !memory; }

int cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags) {
    IN_CONTEXT();
    return stand_in_held++, !memory || !bytes || flags;
}

int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes, void *stream) {
    IN_CONTEXT();
    stand_in_bytes_up += (long)bytes;
    return enqueue(!stream && is_on_gpu(to, bytes), (work){.to = (char *)to, .from = from, .bytes = bytes});
}

int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t bytes, void *stream) {
    IN_CONTEXT();
    stand_in_bytes_down += (long)bytes;
    memset(to, 0xA5, bytes);
    return enqueue(!stream && is_on_gpu(from, bytes), (work){.to = to, .from = (char *)from, .bytes = bytes});
}

int cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes, void *stream) {
    IN_CONTEXT();
    const int is_valid = !stream && is_on_gpu(to, bytes) && is_on_gpu(from, bytes);
    return enqueue(is_valid, (work){.to = (char *)to, .from = (char *)from, .bytes = bytes});
}

int cuMemsetD8Async(uint64_t to, unsigned char byte, size_t bytes, void *stream) {
    IN_CONTEXT();
    return enqueue(!stream && is_on_gpu(to, bytes), (work){.to = (char *)to, .bytes = bytes, .byte = byte});
}

int cuStreamSynchronize(void *stream) {
    const int error = drain();
    IN_CONTEXT();
    return stand_in_waits++, stream ? INVALID_VALUE : error;
}

int cuLaunchKernel(const kernel *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **parameters,
                   void **extra) {
    IN_CONTEXT();
    work next = {.kernel = function, .blocks = grid_x, .threads = block_x, .memory = *(uint64_t *)parameters[0]};
    if (function->argument_bytes > sizeof next.arguments) return INVALID_VALUE;
    memcpy(next.arguments, parameters[1], function->argument_bytes);
    stand_in_launches++;
    const int is_plain = grid_y * grid_z * block_y * block_z == 1 && !shared_bytes && !stream && !extra;
    return function->function ? enqueue(is_plain && grid_x && is_on_gpu(next.memory, 1), next) : 0;
}
