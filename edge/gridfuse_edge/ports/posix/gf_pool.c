/* A frame is several short parallel steps, and waking a thread takes longer than one of them. So helpers spin for a
 * while before they sleep, and the caller takes over any task that its helper has not started. */
#define _POSIX_C_SOURCE 200809L
#include "gf_pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#define SPIN_NS 500000
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define STORE(place, value) __atomic_store_n(&(place), (value), __ATOMIC_SEQ_CST)

enum { IDLE, OFFERED, TAKEN };

typedef struct pool pool;

typedef struct {
    pool *pool;
    pthread_t thread;
    int state;
    char apart[128]; /* keeps the states in separate cache lines */
} seat;

struct pool {
    gf_workers workers;
    gf_task task;
    void *argument;
    uint32_t tasks;
    int sleepers, stopping;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    seat seats[GF_MAX_THREADS];
};

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Yields now and then, in case the thread that is waited for needs this core. */
static void relax(uint32_t spins) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#endif
    if (spins % 256 == 255) sched_yield();
}

/* Seat n has tasks n, n + threads, ..., so that a task finds its data in the same core's cache each time. */
static void work_seat(pool *self, uint32_t number) {
    int expected = OFFERED;
    if (!__atomic_compare_exchange_n(&self->seats[number].state, &expected, TAKEN, 0, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST))
        return;
    for (uint32_t task = number; task < self->tasks; task += self->workers.threads) self->task(self->argument, task);
    STORE(self->seats[number].state, IDLE);
}

static int is_called(seat *own) { return LOAD(own->state) == OFFERED || LOAD(own->pool->stopping); }

static void *help(void *argument) {
    seat *own = argument;
    pool *self = own->pool;
    while (!LOAD(self->stopping)) {
        const int64_t bedtime = now_ns() + SPIN_NS;
        for (uint32_t spins = 0; !is_called(own); spins++) {
            relax(spins);
            if (spins % 256 || now_ns() < bedtime) continue;
            pthread_mutex_lock(&self->lock);
            __atomic_add_fetch(&self->sleepers, 1, __ATOMIC_SEQ_CST);
            if (!is_called(own)) pthread_cond_wait(&self->wake, &self->lock);
            __atomic_sub_fetch(&self->sleepers, 1, __ATOMIC_SEQ_CST);
            pthread_mutex_unlock(&self->lock);
            break;
        }
        work_seat(self, (uint32_t)(own - self->seats));
    }
    return NULL;
}

static void wake_sleepers(pool *self) {
    if (!LOAD(self->sleepers)) return;
    pthread_mutex_lock(&self->lock);
    pthread_cond_broadcast(&self->wake);
    pthread_mutex_unlock(&self->lock);
}

static void run(void *handle, gf_task task, void *argument, uint32_t tasks) {
    pool *self = handle;
    const uint32_t seats = tasks < self->workers.threads ? tasks : self->workers.threads;
    self->task = task;
    self->argument = argument;
    self->tasks = tasks;
    for (uint32_t number = 0; number < seats; number++) STORE(self->seats[number].state, OFFERED);
    wake_sleepers(self);
    for (uint32_t number = 0; number < seats; number++) work_seat(self, number);
    for (uint32_t number = 1; number < seats; number++) {
        for (uint32_t spins = 0; LOAD(self->seats[number].state) != IDLE; spins++) relax(spins);
    }
}

gf_workers *gf_pool_start(uint32_t threads) {
    pool *self = calloc(1, sizeof *self);
    sigset_t all, before;
    uint32_t started = 1;
    if (!self) return NULL;
    if (threads > GF_MAX_THREADS) threads = GF_MAX_THREADS;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->wake, NULL);
    sigfillset(&all); /* signals are for the application's threads */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (; started < threads; started++) {
        self->seats[started].pool = self;
        if (pthread_create(&self->seats[started].thread, NULL, help, &self->seats[started])) break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    self->workers = (gf_workers){.run = run, .pool = self, .threads = started};
    if (started >= threads) return &self->workers;
    gf_pool_stop(&self->workers);
    return NULL;
}

void gf_pool_stop(gf_workers *workers) {
    if (!workers) return;
    pool *self = workers->pool;
    STORE(self->stopping, 1);
    wake_sleepers(self);
    for (uint32_t number = 1; number < workers->threads; number++) pthread_join(self->seats[number].thread, NULL);
    pthread_cond_destroy(&self->wake);
    pthread_mutex_destroy(&self->lock);
    free(self);
}
