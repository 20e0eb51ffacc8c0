/* Workers for gf.h on RISC-V harts with a CLINT. A hart with nothing to do sleeps in wfi. */
#ifndef GF_HARTS_H
#define GF_HARTS_H

#include "gf.h"

#define GF_CLINT 0x02000000u
#define GF_SOFTWARE_INTERRUPT (1u << 3) /* bits of mie */
#define GF_TIMER_INTERRUPT (1u << 7)
#define GF_EXTERNAL_INTERRUPT (1u << 11)

/* Sleeps until one of these is pending. No handler runs. */
static inline void gf_sleep_until(uint32_t interrupts) {
    __asm__ volatile("csrw mie, %0\n wfi" : : "r"(interrupts) : "memory");
}

/* For hart 0: the harts that are there, GF_MAX_THREADS at most. */
gf_workers gf_find_harts(void);

/* For every other hart. It never returns, and uses no variable until hart 0 wakes it. */
void gf_serve_tasks(uint32_t hart);

#endif
