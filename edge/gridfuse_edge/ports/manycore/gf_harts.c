#include "gf_harts.h"

#define WAKE ((volatile uint32_t *)GF_CLINT) /* a hart's software interrupt; it reads 0 where there is no hart */

static struct {
    gf_task task;
    void *argument;
    uint32_t tasks, harts;
    uint32_t awake; /* the hart that is being looked for has started */
    uint32_t busy;  /* harts other than 0 */
} work;

/* Orders memory and the CLINT's registers alike. */
static inline void fence(void) { __asm__ volatile("fence" : : : "memory"); }

static inline void await_wake(uint32_t hart) {
    while (!WAKE[hart]) gf_sleep_until(GF_SOFTWARE_INTERRUPT);
    WAKE[hart] = 0;
    fence();
}

static inline void do_share(uint32_t hart) {
    for (uint32_t index = hart; index < work.tasks; index += work.harts) work.task(work.argument, index);
}

static void run(void *pool, gf_task task, void *argument, uint32_t tasks) {
    (void)pool;
    work.task = task, work.argument = argument, work.tasks = tasks;
    work.busy = work.harts - 1;
    fence();
    for (uint32_t hart = 1; hart < work.harts; hart++) WAKE[hart] = 1;
    do_share(0);
    await_wake(0);
}

/* A hart is there if its wake reads back, or if it has already answered that wake with a round of no tasks. */
gf_workers gf_find_harts(void) {
    for (work.harts = 1; work.harts < GF_MAX_THREADS; work.harts++) {
        work.busy = 1;
        fence();
        WAKE[work.harts] = 1;
        fence();
        if (!WAKE[work.harts]) {
            fence();
            if (!__atomic_load_n(&work.awake, __ATOMIC_RELAXED)) break;
        }
        await_wake(0);
        work.awake = 0;
    }
    return (gf_workers){.run = run, .threads = work.harts};
}

void gf_serve_tasks(uint32_t hart) {
    while (!WAKE[hart]) gf_sleep_until(GF_SOFTWARE_INTERRUPT);
    fence();
    __atomic_store_n(&work.awake, 1, __ATOMIC_RELAXED);
    fence();
    for (;;) {
        await_wake(hart);
        do_share(hart);
        if (__atomic_sub_fetch(&work.busy, 1, __ATOMIC_ACQ_REL)) continue;
        fence();
        WAKE[0] = 1;
    }
}
