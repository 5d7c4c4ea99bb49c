#include "output/top/top.h"

#include "base/clock.h"
#include "base/sized.h"
#include "output/notes.h"
#include "run/run.h"

#include <curses.h>
#include <signal.h>
#include <sonde/top.h>
#include <termios.h>

#define USUAL_INTERVAL_NS NS_PER_SECOND
#define KEY_INTERVAL_NS (20 * NS_PER_MS)
#define ESCAPE_DELAY_MS 25
#define SUSPEND_KEY ('Z' - '@')
#define LONGEST_LINE 4096

static void choose_sort(struct top *top, const char *key)
{
    for (enum sheet_kind kind = 0; kind < SHEET_END && key; kind++) {
        const struct sheet *sheet = &top->sheets.all[kind];
        for (size_t column = 0; column < sheet->column_count; column++)
            if (sheet->columns[column].sort_key &&
                strcmp(sheet->columns[column].sort_key, key) == 0)
                top->sort_columns[kind] = column;
    }
}

/*
 * Ctrl-Z comes as a key, so that the screen is put away whoever handles the signal. Ctrl-S would
 * stop us in a write, and the target with us.
 */
static void take_over_control_keys(int fd)
{
    struct termios modes;
    if (tcgetattr(fd, &modes) < 0)
        return;
    modes.c_cc[VSUSP] = _POSIX_VDISABLE;
    modes.c_iflag &= ~(tcflag_t)IXON;
    tcsetattr(fd, TCSANOW, &modes);
    def_prog_mode();
}

static void suspend(struct top *top)
{
    top->message.size = 0;
    if (top->previous_key != SUSPEND_KEY && run_holds_other_processes(top->sheets.stream)) {
        buffer_text(&top->message, "The process will soon wait for a suspended sonde.\n"
                                   "Ctrl-Z again suspends it; q lets the process go.");
        return;
    }
    endwin();
    kill(0, SIGTSTP);
    refresh();
}

static bool take_keys(struct top *top)
{
    bool any = false;
    for (int key; (key = getch()) != ERR; any = true) {
        if (key == SUSPEND_KEY)
            suspend(top);
        else
            top_take_key(top, key);
        top->previous_key = key;
    }
    if (top->quits)
        sonde_stream_stop(top->sheets.stream);
    return any;
}

static void refresh_rows(struct top *top, uint64_t time)
{
    sheets_refresh(&top->sheets, time);
    top_list_rows(top);
    /* The command shares the terminal, and may have written over the table. */
    redrawwin(stdscr);
}

/* Each kind is told once, as its figures go on changing. The last table has them all. */
static void tell_of_new_note(struct top *top)
{
    SCOPED_NOTES notes = notes_of(top->sheets.window, &top->sheets.heaps);
    VECTOR_EACH (note, &notes.all) {
        if (top->notes_told & 1U << note->kind)
            continue;
        top->notes_told |= 1U << note->kind;
        return buffer_text(&top->message, note->text);
    }
}

static struct sonde_error *follow_stream(struct top *top, uint64_t interval)
{
    struct sonde_stream *stream = top->sheets.stream;
    uint64_t refresh_time = stream->start_ns + interval, key_time = 0;
    size_t warnings_shown = 0;
    top_draw(top);
    for (struct batch batch = {0}; !batch.last;) {
        TRY(stream_read(&top->sheets.window->stream, &batch));
        sheets_add(&top->sheets, &batch);
        bool changed = false;
        if (batch.watermark >= refresh_time && !batch.last) {
            refresh_time += ((batch.watermark - refresh_time) / interval + 1) * interval;
            changed = !top->paused;
        }
        if (changed)
            refresh_rows(top, batch.watermark);
        if (changed && !top->message.size && sonde_stream_warning(stream, warnings_shown))
            buffer_text(&top->message, sonde_stream_warning(stream, warnings_shown++));
        if (changed && !top->message.size)
            tell_of_new_note(top);
        uint64_t now = clock_now();
        if (now >= key_time) {
            key_time = now + KEY_INTERVAL_NS;
            changed |= take_keys(top);
        }
        if (changed)
            top_draw(top);
    }
    return NULL;
}

/* The screen goes when ncurses ends, so the whole run's table is printed as plain text. */
static void keep_last_table(struct top *top, struct printer *printer)
{
    sheets_forget_earlier(&top->sheets);
    sheets_refresh(&top->sheets, top->sheets.stream->end_ns);
    top->page = PAGE_TABLE;
    top->paused = false;
    top->message.size = 0;
    top->follows_row = false;
    top_list_rows(top);
    top_draw(top);
    for (int y = 0; y < LINES - 2; y++) {
        char line[LONGEST_LINE] = "";
        mvinnstr(y, 0, line, sizeof line - 1);
        size_t length = strlen(line);
        while (length && line[length - 1] == ' ')
            length--;
        buffer_append(&printer->text, line, length);
        if (length)
            buffer_byte(&printer->text, '\n');
    }
    SCOPED_NOTES notes = notes_of(top->sheets.window, &top->sheets.heaps);
    locks_add_notes(top->sheets.locks, top->sheets.window, &notes);
    VECTOR_EACH (note, &notes.all)
        print_note(printer, note);
}

static struct sonde_error *run_screen(struct top *top, uint64_t interval, FILE *terminal)
{
    SCOPED_FILE FILE *keyboard = fopen("/dev/tty", "re");
    SCREEN *screen = keyboard ? newterm(NULL, terminal, keyboard) : NULL;
    if (!screen)
        screen = keyboard ? newterm("vt100", terminal, keyboard) : NULL;
    if (!screen)
        return error_hint(error_new("cannot use this terminal"),
                          "Set TERM, or pipe the output to get tables at intervals.");
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    take_over_control_keys(fileno(terminal));

    struct printer printer = printer_on(terminal);
    struct sonde_error *error = follow_stream(top, interval);
    if (!error)
        keep_last_table(top, &printer);
    endwin();
    delscreen(screen);
    return error_first(error, printer_finish(&printer));
}

bool sonde_top_suits(FILE *terminal)
{
    const char *name = getenv("TERM");
    return isatty(fileno(terminal)) && tcgetpgrp(fileno(terminal)) == getpgrp() && name && *name &&
           strcmp(name, "dumb") != 0;
}

struct sonde_error *sonde_top(struct sonde_stream *stream,
                              const struct sonde_report_options *options, FILE *terminal)
{
    struct sonde_report_options ours;
    TRY(SIZED_COPY(&ours, options));
    struct top top = {0};
    sheets_init(&top.sheets, stream, &ours);
    choose_sort(&top, ours.sort);
    struct sonde_error *error =
        run_screen(&top, ours.interval_ns ? ours.interval_ns : USUAL_INTERVAL_NS, terminal);
    if (!error)
        error = grouping_check(&top.sheets.aggregate->grouping);
    sheets_free(&top.sheets);
    VECTOR_FREE(&top.listed);
    buffer_free(&top.typed);
    buffer_free(&top.search);
    buffer_free(&top.message);
    return error;
}
