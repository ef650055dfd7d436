// For LD_PRELOAD on Linux. Each sync takes SYNC_DELAY_US longer, and adds a letter to the file SYNC_LOG: see slow-sync.js.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int counter;
static int delay;

__attribute__((constructor)) static void begin(void) {
  counter = open(getenv("SYNC_LOG"), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  delay = atoi(getenv("SYNC_DELAY_US"));
}

static int slowly(long call, int file) {
  if (write(counter, syscall(SYS_gettid) == getpid() ? "m" : "t", 1) != 1) abort();
  if (delay > 0) usleep(delay);
  return syscall(call, file);
}

int fsync(int file) { return slowly(SYS_fsync, file); }
int fdatasync(int file) { return slowly(SYS_fdatasync, file); }
