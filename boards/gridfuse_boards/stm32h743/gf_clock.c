/* 400 MHz for the core, which every revision of the chip allows; 200 MHz for AXI and AHB, 100 MHz for each APB, and
 * 80 MHz for FDCAN. The core is supplied by the chip's own regulator. */
#include "gf_stm32.h"

#define AXI_TARG7_FN_MOD GF_REGISTER(0x51008108u)
#define SCB_CCR GF_REGISTER(0xE000ED14u)
#define SCB_CCR_DC (1u << 16)
#define SCB_CCR_IC (1u << 17)
#define SCB_ICIALLU GF_REGISTER(0xE000EF50u)
#define SCB_DCISW GF_REGISTER(0xE000EF60u)
#define MPU_CTRL GF_REGISTER(0xE000ED94u)
#define MPU_CTRL_ENABLE (1u << 0)
#define MPU_CTRL_PRIVDEFENA (1u << 2)
#define MPU_RNR GF_REGISTER(0xE000ED98u)
#define MPU_RBAR GF_REGISTER(0xE000ED9Cu)
#define MPU_RASR GF_REGISTER(0xE000EDA0u)
#define MPU_RASR_ENABLE (1u << 0)
#define MPU_RASR_SIZE(value) ((value) << 1)
#define MPU_RASR_SRD(value) ((value) << 8)
#define MPU_RASR_XN (1u << 28)

#define SOURCE_PLL 3u
#define PLL_FROM_CRYSTAL 2u
#define FDCAN_FROM_PLL 1u
#define SCALE_1 3u
#define AHB_DIVIDE_BY_2 8u
#define APB_DIVIDE_BY_2 4u
#define FIRST_MENDED_REVISION 0x2000u
#define ALL_4_GIB 31u
#define ON_CHIP_EIGHTHS 0x87u /* all but 0x60000000 to 0xDFFFFFFF */

/* The core may read any normal memory speculatively, and a read of external memory that is not there can stall it. */
static void forbid_external_memory(void) {
    MPU_RNR = 0;
    MPU_RBAR = 0;
    MPU_RASR = MPU_RASR_XN | MPU_RASR_SRD(ON_CHIP_EIGHTHS) | MPU_RASR_SIZE(ALL_4_GIB) | MPU_RASR_ENABLE;
    MPU_CTRL = MPU_CTRL_PRIVDEFENA | MPU_CTRL_ENABLE;
    gf_barrier();
}

/* The data cache has 4 ways of 128 sets. Nothing uses DMA, so it never needs cleaning. */
static void start_caches(void) {
    SCB_ICIALLU = 0;
    for (uint32_t line = 0; line < 512u; line++) SCB_DCISW = line << 30 | line >> 2 << 5;
    gf_barrier();
    SCB_CCR |= SCB_CCR_DC | SCB_CCR_IC;
    gf_barrier();
}

/* RAM is reliable only once the supply is chosen and has settled. */
void gf_board_wake_memory(void) {
    PWR_CR3 = (PWR_CR3 & ~(PWR_CR3_SCUEN | PWR_CR3_BYPASS)) | PWR_CR3_LDOEN;
    gf_await(&PWR_CSR1, PWR_CSR1_ACTVOSRDY, PWR_CSR1_ACTVOSRDY);
    forbid_external_memory();
    RCC_AHB2ENR |= RCC_AHB2ENR_SRAM1EN | RCC_AHB2ENR_SRAM2EN | RCC_AHB2ENR_SRAM3EN;
    (void)RCC_AHB2ENR;
    /* An erratum of revision Y: reads of AXI SRAM that overlap can be corrupted. */
    if (DBGMCU_IDCODE >> 16 < FIRST_MENDED_REVISION) AXI_TARG7_FN_MOD = 1;
    /* A debugger stays attached in sleep, and halts the watchdog too. */
    DBGMCU_CR |= DBGMCU_CR_DBG_SLEEPD1;
    DBGMCU_APB4FZ1 |= DBGMCU_APB4FZ1_DBG_IWDG1;
}

static int start_crystal(void) {
    if (GF_CRYSTAL_BYPASS) RCC_CR |= RCC_CR_HSEBYP;
    RCC_CR |= RCC_CR_HSEON;
    if (gf_await(&RCC_CR, RCC_CR_HSERDY, RCC_CR_HSERDY)) {
        RCC_CR |= RCC_CR_CSSHSEON;
        return 1;
    }
    RCC_CR &= ~RCC_CR_HSEON;
    return 0;
}

/* The PLL's oscillator runs at 800 MHz, from the crystal or else from the internal 64 MHz. */
static int start_pll(int from_crystal) {
    const uint32_t m = from_crystal ? GF_PLL_M : GF_INTERNAL_PLL_M, n = from_crystal ? GF_PLL_N : GF_INTERNAL_PLL_N;
    const uint32_t input_khz = 800000u / n, range = input_khz < 4000u ? 1u : input_khz < 8000u ? 2u : 3u;
    RCC_PLLCKSELR = RCC_PLLCKSELR_PLLSRC(from_crystal ? PLL_FROM_CRYSTAL : 0u) | RCC_PLLCKSELR_DIVM1(m);
    RCC_PLLCFGR = RCC_PLLCFGR_PLL1RGE(range) | RCC_PLLCFGR_DIVP1EN | RCC_PLLCFGR_DIVQ1EN;
    RCC_PLL1DIVR =
        RCC_PLL1DIVR_N1(n - 1u) | RCC_PLL1DIVR_P1(2u - 1u) | RCC_PLL1DIVR_Q1(10u - 1u) | RCC_PLL1DIVR_R1(2u - 1u);
    RCC_CR |= RCC_CR_PLL1ON;
    return gf_await(&RCC_CR, RCC_CR_PLL1RDY, RCC_CR_PLL1RDY);
}

static void divide_buses(uint32_t ahb, uint32_t apb) {
    RCC_D1CFGR = RCC_D1CFGR_HPRE(ahb) | RCC_D1CFGR_D1PPRE(apb);
    RCC_D2CFGR = RCC_D2CFGR_D2PPRE1(apb) | RCC_D2CFGR_D2PPRE2(apb);
    RCC_D3CFGR = RCC_D3CFGR_D3PPRE(apb);
    (void)RCC_D3CFGR;
}

/* The voltage rises and the buses slow down before the core speeds up. Flash has 7 wait states from reset. */
gf_clock gf_start_clock(void) {
    start_caches();
    PWR_D3CR |= PWR_D3CR_VOS(SCALE_1);
    (void)PWR_D3CR;
    if (!gf_await(&PWR_D3CR, PWR_D3CR_VOSRDY, PWR_D3CR_VOSRDY)) return GF_INTERNAL_CLOCK;
    if (!start_pll(GF_CRYSTAL_HZ != 0 && start_crystal())) return GF_INTERNAL_CLOCK;
    RCC_D2CCIP1R = RCC_D2CCIP1R_FDCANSEL(FDCAN_FROM_PLL);
    divide_buses(AHB_DIVIDE_BY_2, APB_DIVIDE_BY_2);
    RCC_CFGR = RCC_CFGR_SW(SOURCE_PLL);
    if (gf_await(&RCC_CFGR, RCC_CFGR_SWS(7u), RCC_CFGR_SWS(SOURCE_PLL))) {
        FLASH_ACR = FLASH_ACR_LATENCY(2u) | FLASH_ACR_WRHIGHFREQ(2u); /* for up to 210 MHz in scale 1 */
        return GF_PLL_CLOCK;
    }
    RCC_CFGR = 0;
    divide_buses(0, 0);
    return GF_INTERNAL_CLOCK;
}
