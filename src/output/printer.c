#include "output/printer.h"

#include "base/demangle.h"

#include <errno.h>
#include <sys/ioctl.h>

enum {
    WRITE_SIZE = 64 * 1024,
    USUAL_COLUMNS = 80,
};

struct printer printer_on(FILE *file)
{
    struct printer printer = {.file = file, .columns = SIZE_MAX, .lines = SIZE_MAX};
    struct winsize size = {0};
    if (ioctl(fileno(file), TIOCGWINSZ, &size) < 0)
        return printer;
    const char *terminal = getenv("TERM");
    const char *no_colour = getenv("NO_COLOR");
    printer.is_terminal = true;
    printer.columns = size.ws_col ? size.ws_col : USUAL_COLUMNS;
    printer.lines = size.ws_row ? size.ws_row : SIZE_MAX;
    printer.colour = !(no_colour && *no_colour) && terminal && strcmp(terminal, "dumb") != 0;
    return printer;
}

static void write_out(struct printer *printer)
{
    struct buffer *text = &printer->text;
    if (!printer->write_errno && text->size &&
        (fwrite(text->data, 1, text->size, printer->file) < text->size || fflush(printer->file)))
        printer->write_errno = errno ? errno : EIO;
    text->size = 0;
}

void printer_spill(struct printer *printer)
{
    if (printer->text.size >= WRITE_SIZE)
        write_out(printer);
}

void printer_end_line(struct printer *printer)
{
    struct buffer *text = &printer->text;
    if (text->size && text->data[text->size - 1] != '\n')
        buffer_byte(text, '\n');
    printer_spill(printer);
}

void printer_line(struct printer *printer, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *line = text_vformat(format, arguments);
    va_end(arguments);

    if (style != STYLE_PLAIN)
        printer_style(printer, style);
    text_append_safe(&printer->text, line);
    if (style != STYLE_PLAIN)
        printer_style(printer, STYLE_PLAIN);
    printer_end_line(printer);
}

void printer_blank_line(struct printer *printer)
{
    buffer_byte(&printer->text, '\n');
}

void printer_shorten_names(const struct printer *printer, struct buffer *text, size_t start)
{
    if (!printer->keeps_names_whole)
        shorten_templates(text, start);
}

void printer_style(struct printer *printer, enum style style)
{
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "\033[m",    [STYLE_HEADING] = "\033[1m", [STYLE_FAINT] = "\033[2m",
        [STYLE_ACCENT] = "\033[36m", [STYLE_BAD] = "\033[31m",    [STYLE_GOOD] = "\033[32m",
    };
    if (printer->colour)
        buffer_text(&printer->text, sequences[style]);
}

struct sonde_error *printer_flush(struct printer *printer)
{
    write_out(printer);
    errno = printer->write_errno;
    return printer->write_errno ? error_from_errno("cannot write the output") : NULL;
}

struct sonde_error *printer_finish(struct printer *printer)
{
    struct sonde_error *error = printer_flush(printer);
    buffer_free(&printer->text);
    return error;
}
