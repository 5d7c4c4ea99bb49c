#include "engine/ptrace/milestones.h"

#include <signal.h>

void milestones_announce(struct milestones *milestones, bool *flag)
{
    pthread_mutex_lock(&milestones->lock);
    *flag = true;
    pthread_cond_broadcast(&milestones->changed);
    pthread_mutex_unlock(&milestones->lock);
}

void milestones_report_start(struct milestones *milestones, struct sonde_error *error)
{
    if (milestones->started) {
        if (error)
            catalog_warn_of_omission(milestones->setup->catalog, "%s", sonde_error_message(error));
        sonde_error_free(error);
        return;
    }
    /* None of its own code is to run. */
    if (error && milestones->setup->command_is_target && milestones->attached)
        kill(milestones->setup->command->pid, SIGKILL);
    const struct run_guest *guest = milestones->setup->guest;
    if (!error && guest)
        guest->is_armed(guest->data);
    milestones->failed_to_start = error;
    milestones->start_error = error;
    milestones_announce(milestones, &milestones->started);
}
