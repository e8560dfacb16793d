// The process that holds a pod's namespaces.
#include <signal.h>
#include <unistd.h>

int main(void) {
  // PID 1 ignores a signal that it has no handler for.
  signal(SIGTERM, _exit);
  for (;;) pause();
}
