#include "engine/memory/incidents.h"

#include "arch/ticks.h"

void incidents_post(struct incidents *incidents, struct incident incident)
{
    pthread_mutex_lock(&incidents->lock);
    /* First, so that a reader which sees no news cannot have passed the incident's time. */
    incidents->has_news = true;
    incident.ticks = incidents->held_ticks ? incidents->held_ticks : ticks_now();
    VECTOR_PUSH(&incidents->posted, incident);
    pthread_mutex_unlock(&incidents->lock);
}

uint64_t incidents_hold_time(struct incidents *incidents)
{
    pthread_mutex_lock(&incidents->lock);
    incidents->has_news = true;
    incidents->held_ticks = ticks_now();
    pthread_mutex_unlock(&incidents->lock);
    return incidents->held_ticks;
}

void incidents_release_time(struct incidents *incidents)
{
    pthread_mutex_lock(&incidents->lock);
    incidents->held_ticks = 0;
    pthread_mutex_unlock(&incidents->lock);
}

uint64_t incidents_take(struct incidents *incidents, incident_list *out)
{
    if (!incidents->has_news)
        return UINT64_MAX;
    pthread_mutex_lock(&incidents->lock);
    uint64_t held = incidents->held_ticks;
    incidents->has_news = held;
    VECTOR_EACH (incident, &incidents->posted)
        VECTOR_PUSH(out, *incident);
    incidents->posted.count = 0;
    pthread_mutex_unlock(&incidents->lock);
    return held ? held - 1 : UINT64_MAX;
}

void incidents_free(struct incidents *incidents)
{
    VECTOR_EACH (incident, &incidents->posted)
        incident_free(incident);
    VECTOR_FREE(&incidents->posted);
    namer_free(incidents->namer);
    python_reader_free(incidents->python_reader);
}

void backtrace_free(struct backtrace *backtrace)
{
    space_free(backtrace->space);
    VECTOR_FREE(&backtrace->frames);
    python_stack_free(&backtrace->python);
    *backtrace = (struct backtrace){0};
}

void incident_free(struct incident *incident)
{
    buffer_free(&incident->payload);
    backtrace_free(&incident->backtrace);
}
