/* `sonde stack`: which processes to look at, and the order of the work. */
#include "base/sized.h"
#include "engine/ptrace/seize.h"
#include "explore/stack/survey.h"
#include "process/family.h"

static struct sonde_error *add_process(struct survey *survey, pid_t id)
{
    struct proc_status status;
    if (!proc_read_status(id, &status))
        return error_new("there is no process %d: it may have exited", id);
    VECTOR_EACH (known, &survey->processes)
        if ((*known)->pid == status.pid)
            return NULL;
    TRY(seize_check_reading(status.pid));
    struct surveyed_process *process = NEW(struct surveyed_process);
    *process = (struct surveyed_process){
        .pid = status.pid, .memory.fd = -1, .code = {.namer = survey->namer, .pid = status.pid}};
    VECTOR_PUSH(&survey->processes, process);
    return NULL;
}

static struct sonde_error *choose_processes(struct survey *survey)
{
    const pid_t *pids = survey->options.pids;
    if (!pids || !*pids)
        return error_hint(error_new("there is no process to look at"), "Give one with -p PID.");
    for (const pid_t *pid = pids; *pid; pid++)
        TRY(add_process(survey, *pid));
    SCOPED_FREE pid_list descendants = {0};
    family_list_descendants(pids, &descendants);
    SCOPED_FREE pid_list left_out = {0};
    VECTOR_EACH (pid, &descendants) {
        bool is_named = false;
        for (const pid_t *named = pids; *named; named++)
            is_named |= *named == *pid;
        struct proc_status status;
        struct sonde_error *error = survey->options.descendants ? add_process(survey, *pid) : NULL;
        if (error && process_lives(*pid, &status))
            catalog_warn(survey->catalog, "a descendant is left out: %s",
                         sonde_error_message(error));
        sonde_error_free(error);
        if (!survey->options.descendants && !is_named)
            VECTOR_PUSH(&left_out, *pid);
    }
    SCOPED_FREE char *names = family_describe(&left_out);
    if (names)
        catalog_warn(survey->catalog, "child processes are not shown without --descendants: %s",
                     names);
    return NULL;
}

static void survey_free(struct survey *survey)
{
    VECTOR_EACH (item, &survey->processes) {
        struct surveyed_process *process = *item;
        VECTOR_EACH (thread, &process->threads) {
            snapshot_free(&thread->snapshot);
            VECTOR_FREE(&thread->stack.frames);
            VECTOR_FREE(&thread->locals);
        }
        VECTOR_FREE(&process->threads);
        VECTOR_EACH (task, &process->tasks)
            VECTOR_FREE(&task->locals);
        VECTOR_FREE(&process->tasks);
        live_code_free(&process->code);
        process_maps_free(&process->maps);
        memory_close(&process->memory);
        free(process);
    }
    VECTOR_FREE(&survey->processes);
    VECTOR_EACH (cycle, &survey->deadlocks)
        VECTOR_FREE(cycle);
    VECTOR_FREE(&survey->deadlocks);
    pool_free(&survey->pool);
    namer_free(survey->namer);
    python_reader_free(survey->python_reader);
    catalog_free(survey->catalog);
}

struct sonde_error *sonde_stack(const struct sonde_stack_options *options, FILE *to)
{
    struct sonde_stack_options chosen;
    TRY(SIZED_COPY(&chosen, options));
    SCOPED(survey_free) struct survey survey = {chosen, .catalog = catalog_new()};
    /* The locals of an interpreter's own frames would have nowhere to go if those were folded. */
    survey.catalog->view = chosen.native                  ? SONDE_FRAMES_NATIVE
                           : chosen.json || chosen.locals ? SONDE_FRAMES_ALL
                                                          : SONDE_FRAMES_FOLDED;
    survey.namer = namer_new(survey.catalog);
    survey.python_reader = python_reader_new(survey.catalog);
    TRY(sized_explain(choose_processes(&survey), options));
    TRY(survey_take_threads(&survey));
    survey_find_deadlocks(&survey);

    struct printer printer = printer_on(to);
    (chosen.json ? survey_print_json : survey_print_text)(&survey, &printer);
    struct sonde_error *error = printer_finish(&printer);
    for (uint32_t id = 1; chosen.warn && id < catalog_warning_end(survey.catalog); id++)
        chosen.warn(chosen.data, *catalog_warning(survey.catalog, id));
    return error;
}
