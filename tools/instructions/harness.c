/* Runs the frames of a file on a bare Cortex-M under QEMU, and writes each one's instruction counts and results.
 *
 * Frames are laid out as for edge/tests/replay.c, with scans only. With a steering network, the retinas of a second
 * file follow. QEMU's -icount makes SysTick count instructions.
 */
#include "gf.h"

#ifdef RAY_TRACER
#include "ray_tracer.h"
#endif

#ifdef FLOAT_STEERING
void float_steer(const uint8_t *retina, gf_steering *steering);
#define gf_steer float_steer
#endif

#define SYSTICK ((volatile uint32_t *)0xE000E010u) /* control, reload, current */
#define SYSTICK_WRAPPED 0x10000u
#define COPROCESSOR_ACCESS (*(volatile uint32_t *)0xE000ED88u)
#define UNUSED_STACK 0x5AFE57ACu

enum { OPEN = 1, WRITE = 5, READ = 6, EXIT = 0x18 };
enum { READ_BINARY = 1, WRITE_BINARY = 5, FINISHED = 0x20026, FAILED = 0x20023 };

extern uint32_t stack_limit[], stack_top[];

static gf_fuser fuser;
static gf_cell grid[GF_CELLS];
static uint16_t beams[GF_MAX_BEAMS];
#if GF_HAS_TRACKER
static gf_tracker tracker;
#endif
#if GF_SPLIT_TRACKER
static gf_masses masses;
#endif
static uintptr_t input, output;

static uintptr_t semihost(uintptr_t operation, uintptr_t argument) {
    register uintptr_t r0 __asm__("r0") = operation, r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static uintptr_t call(uintptr_t operation, uintptr_t first, uintptr_t second, uintptr_t third) {
    const uintptr_t arguments[] = {first, second, third};
    return semihost(operation, (uintptr_t)arguments);
}

static void fail(void) { semihost(EXIT, FAILED); }
static int take(void *to, size_t bytes) { return !call(READ, input, (uintptr_t)to, bytes); }
static void give(const void *from, size_t bytes) { call(WRITE, output, (uintptr_t)from, bytes); }
static void give_number(uint32_t number) { give(&number, sizeof number); }

static void start_counting(void) {
    SYSTICK[2] = 0;
    __asm__ volatile("" ::: "memory");
}

static uint32_t ticks(void) {
    __asm__ volatile("" ::: "memory");
    const uint32_t passed = (0u - SYSTICK[2]) & 0xFFFFFFu;
    if (SYSTICK[0] & SYSTICK_WRAPPED) fail();
    return passed;
}

/* Gives the ticks of a million instructions. */
static void calibrate(void) {
    uint32_t rounds = 500000;
    SYSTICK[1] = 0xFFFFFFu;
    SYSTICK[0] = 5;
    start_counting();
    __asm__ volatile(".syntax unified\n1: subs %0, #1\n bne 1b" : "+l"(rounds) : : "cc");
    give_number(ticks());
}

static void fuse(const gf_frame *frame, uint32_t readings) {
    start_counting();
#ifdef RAY_TRACER
    (void)frame;
    clear_log_odds();
#else
    gf_begin_frame(&fuser, frame, grid);
#endif
    uint32_t total = ticks();
    while (readings--) {
        struct {
            gf_scan scan;
            gf_pose pose;
            uint32_t sensor, stride, bytes;
        } given;
        if (!take(&given, sizeof given) || given.stride || given.bytes > sizeof beams || !take(beams, given.bytes))
            fail();
        start_counting();
#ifdef RAY_TRACER
        trace_scan(given.sensor, &given.pose, &given.scan, beams);
#else
        if (gf_add_scan(&fuser, given.sensor, &given.pose, &given.scan, beams) != GF_OK) fail();
#endif
        total += ticks();
    }
#ifdef RAY_TRACER
    write_signs(grid);
#endif
    give_number(total);
    give(grid, sizeof grid);
}

static void track(const gf_frame *frame) {
#if GF_HAS_TRACKER
    const gf_object *objects;
    start_counting();
    gf_track(&tracker, frame, grid);
    give_number(ticks());
    const uint32_t count = gf_objects(&tracker, &objects);
    give_number(count);
    give(objects, count * sizeof *objects);
    give(gf_collision_risk(&tracker), sizeof(gf_risk));
#else
    (void)frame;
#endif
}

#if GF_STEERS_BY_GRID
static void steer_by_grid(const gf_frame *frame) {
    gf_steering steering;
    start_counting();
    gf_steer_by_grid(frame, grid, &steering);
    give_number(ticks());
    give(&steering, sizeof steering);
}
#endif

#if GF_HAS_STEERING
static void steer_retinas(void) {
    static uint8_t retina[GF_RETINA_PIXELS];
    input = call(OPEN, (uintptr_t)"retinas", READ_BINARY, 7);
    while (take(retina, sizeof retina)) {
        gf_steering steering;
        start_counting();
        gf_steer(retina, &steering);
        give_number(ticks());
        give(&steering, sizeof steering);
    }
}
#endif

static void start_afresh(void) {
    gf_fuser_init(&fuser, NULL);
#if GF_SPLIT_TRACKER
    gf_tracker_place(&tracker, &masses);
#endif
#if GF_HAS_TRACKER
    gf_tracker_init(&tracker, NULL);
#endif
}

static __attribute__((noinline)) void run(void) {
    gf_frame frame;
    uint32_t readings;
    void *any_tracker = NULL;
#if GF_HAS_TRACKER
    any_tracker = &tracker;
#endif
    calibrate();
    start_afresh();
    if (!gf_self_test(&fuser, any_tracker, grid)) fail();
    start_afresh();
    while (take(&frame, sizeof frame) && take(&readings, sizeof readings)) {
        fuse(&frame, readings);
        track(&frame);
#if GF_STEERS_BY_GRID
        steer_by_grid(&frame);
#endif
    }
#if GF_HAS_STEERING
    steer_retinas();
#endif
}

/* QEMU starts with zeroed memory, and there is no initialised data. */
void gf_reset(void) {
    volatile uint32_t *word = stack_limit;
#ifdef __ARM_FP
    COPROCESSOR_ACCESS |= 0xFu << 20;
#endif
    while (word < stack_top - 32) *word++ = UNUSED_STACK;
    input = call(OPEN, (uintptr_t)"frames", READ_BINARY, 6);
    output = call(OPEN, (uintptr_t)"results", WRITE_BINARY, 7);
    run();
    for (word = stack_limit; *word == UNUSED_STACK;) word++;
    give_number((uint32_t)((uintptr_t)stack_top - (uintptr_t)word));
    semihost(EXIT, FINISHED);
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {gf_reset, fail, fail}};
