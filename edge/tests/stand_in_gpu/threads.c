/* Runs a kernel on the processor: its blocks in a shuffled order, and each block's threads as fibers that take shuffled
 * turns. Shared memory starts as rubbish, and threads that miss a barrier are an error. */
#undef _FORTIFY_SOURCE /* it refuses to jump between stacks */
#define _GNU_SOURCE
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#include "machine.h"

#define MOST_BLOCKS 1024

typedef void (*kernel)(void *memory, void *arguments);
enum { READY, WAITING, DONE, FAULTED };

uint32_t stand_in_thread, stand_in_block, stand_in_blocks;
uint64_t stand_in_memory, stand_in_memory_bytes, sink;
char stand_in_stacks[THREADS][STACK_BYTES];

static jmp_buf scheduler, fibers[THREADS];
static int states[THREADS];
static kernel running;
static void **parameters;
static uint64_t (*bytes_from)(uint64_t address); /* to the end of its allocation */

static uint32_t random_below(uint32_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((state >> 32) * limit >> 32);
}

static void shuffle(uint32_t *order, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t other = random_below(i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

static void yield(int state) {
    states[stand_in_thread] = state;
    if (!_setjmp(fibers[stand_in_thread])) _longjmp(scheduler, 1);
}

void stand_in_barrier(void) { yield(WAITING); }

void stand_in_maybe_yield(void) {
    if (!random_below(4)) yield(READY);
}

static int lies_in(uint64_t address, uint64_t bytes, const char *start, const char *end) {
    return address >= (uint64_t)start && address + bytes <= (uint64_t)end;
}

void *stand_in_check(uint64_t address, uint64_t bytes, int spaces) {
    const char *stack = stand_in_stacks[stand_in_thread];
    const int space = lies_in(address, bytes, __start_shared_memory, __stop_shared_memory)   ? SHARED
                      : lies_in(address, bytes, stack, stack + STACK_BYTES)                  ? LOCAL
                      : lies_in(address, bytes, __start_global_memory, __stop_global_memory) ? GLOBAL
                      : bytes_from(address) >= bytes                                         ? GLOBAL
                                                                                             : 0;
    if (space & spaces && address % bytes == 0) return (void *)address;
    fprintf(stderr, "thread %u: %lu bytes at %lx are misaligned or out of bounds\n", stand_in_thread, bytes, address);
    yield(FAULTED);
    return NULL;
}

static void live(void) {
    for (;;) {
        yield(DONE);
        running(parameters[0], parameters[1]);
    }
}

static void start_fibers(void) {
    static ucontext_t context;
    for (stand_in_thread = 0; stand_in_thread < THREADS; stand_in_thread++) {
        getcontext(&context);
        context.uc_stack.ss_sp = stand_in_stacks[stand_in_thread];
        context.uc_stack.ss_size = STACK_BYTES;
        makecontext(&context, live, 0);
        if (!_setjmp(scheduler)) setcontext(&context);
    }
}

static void resume(uint32_t thread) {
    stand_in_thread = thread;
    if (!_setjmp(scheduler)) _longjmp(fibers[thread], 1);
}

static int run_block(void) {
    uint32_t order[THREADS], in_state[4] = {0, THREADS, 0, 0};
    memset(__start_shared_memory, 0xA5, (size_t)(__stop_shared_memory - __start_shared_memory));
    while (in_state[READY] || in_state[WAITING] == THREADS) {
        const int released = !in_state[READY];
        memset(in_state, 0, sizeof in_state);
        shuffle(order, THREADS);
        for (uint32_t k = 0; k < THREADS; k++) {
            if (released || states[order[k]] == READY) resume(order[k]);
            in_state[states[order[k]]]++;
        }
    }
    return in_state[DONE] == THREADS;
}

int stand_in_launch(kernel function, uint32_t blocks, uint32_t threads, void **given, uint64_t (*room)(uint64_t)) {
    uint32_t order[MOST_BLOCKS];
    if (threads != THREADS || !blocks || blocks > MOST_BLOCKS) return 0;
    if (!running) start_fibers();
    running = function, parameters = given, stand_in_blocks = blocks, bytes_from = room;
    stand_in_memory = *(uint64_t *)given[0], stand_in_memory_bytes = room(stand_in_memory);
    shuffle(order, blocks);
    for (uint32_t k = 0; k < blocks; k++) {
        stand_in_block = order[k];
        if (!run_block()) return running = NULL, 0; /* its fibers are stuck */
    }
    return 1;
}
