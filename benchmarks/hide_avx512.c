/* Makes this thread's CPUID deny AVX-512 and VNNI, for a library that has no option for that.
   Linux can make the instruction fault; the handler then runs it and edits the answer. */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static struct sigaction before;

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer(int signal, siginfo_t *info, void *context) {
  greg_t *r = ((ucontext_t *)context)->uc_mcontext.gregs;
  const unsigned char *code = (const unsigned char *)r[REG_RIP];
  if (info->si_code != SI_KERNEL || code[0] != 0x0f || code[1] != 0xa2) {
    sigaction(signal, &before, 0); /* A real fault, which now happens again. */
    return;
  }
  unsigned leaf = r[REG_RAX], subleaf = r[REG_RCX], a, b, c, d;
  allow_cpuid(1);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  allow_cpuid(0);
  if (leaf == 7 && subleaf == 0) b &= ~0xdc230000u, c &= ~0x00005842u, d &= ~0x03c00100u;
  if (leaf == 7 && subleaf == 1) a &= ~0x00000030u, d &= ~0x00080430u;
  r[REG_RAX] = a, r[REG_RBX] = b, r[REG_RCX] = c, r[REG_RDX] = d;
  r[REG_RIP] += 2;
}

/* Returns whether the processor and the kernel allow it. Call `reveal` in either case. */
int hide(void) {
  struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, &before);
  return allow_cpuid(0) == 0;
}

void reveal(void) {
  allow_cpuid(1);
  sigaction(SIGSEGV, &before, 0);
}
