#include "bindings/cli/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "bindings/cli/command.h"
#include "core/base/clock.h"

/* timeout(1) sends its signal twice, to the process and to its group. No person is as quick. */
enum { ECHO_MILLISECONDS = 50 };

static atomic_int first_signal;
static atomic_llong first_interrupt_time;
static bool acknowledges;

static void on_interrupt(void) {
    static const char message[] = "\nstopping after this step; interrupt again to quit without saving\n";
    long long now = 1 + (long long)(1000 * gm_seconds()), first = 0;
    if (atomic_compare_exchange_strong(&first_interrupt_time, &first, now)) {
        if (acknowledges && write(STDERR_FILENO, message, sizeof message - 1) < 0) return;
    } else if (now - first > ECHO_MILLISECONDS) {
        _exit(GM_EXIT_SIGNAL + SIGINT);
    }
}

void gm_note_stop_signal(int number) { atomic_compare_exchange_strong(&first_signal, &(int){0}, number); }

static void on_signal(int number) {
    int saved_errno = errno;
    gm_note_stop_signal(number);
    if (number == SIGINT) on_interrupt();
    errno = saved_errno;
}

static const int stop_signals[] = {SIGINT, SIGTERM, SIGUSR1, SIGHUP};
static struct sigaction earlier_stop[GM_COUNT(stop_signals)], earlier_pipe;

void gm_catch_stop_signals(bool acknowledge) {
    acknowledges = acknowledge;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < GM_COUNT(stop_signals); i++) {
        sigaction(stop_signals[i], NULL, &earlier_stop[i]);
        bool under_nohup = stop_signals[i] == SIGHUP && earlier_stop[i].sa_handler == SIG_IGN;
        if (!under_nohup) sigaction(stop_signals[i], &action, NULL);
    }
    /* Ctrl-C also ends the `tee` behind us, and a message to it must not end the run before it has saved. */
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, &earlier_pipe);
}

void gm_release_stop_signals(void) {
    if (gm_stop_signal()) return;
    for (size_t i = 0; i < GM_COUNT(stop_signals); i++) sigaction(stop_signals[i], &earlier_stop[i], NULL);
    sigaction(SIGPIPE, &earlier_pipe, NULL);
}

int gm_stop_signal(void) { return atomic_load_explicit(&first_signal, memory_order_relaxed); }
