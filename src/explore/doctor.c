#include "base/json.h"
#include "output/printer.h"
#include "source/kernel/features/features.h"

#include <sonde/machine.h>

#define NAME_WIDTH 18
#define MARK_WIDTH 4

static void print_json(struct printer *printer, enum feature feature, const char *problem,
                       const char *remedy)
{
    json_open_line(&printer->text, "check");
    json_string(&printer->text, "name", feature_name(feature));
    json_string(&printer->text, "purpose", feature_purpose(feature));
    json_bool(&printer->text, "ok", !problem);
    if (problem)
        json_string(&printer->text, "problem", problem);
    if (remedy)
        json_string(&printer->text, "remedy", remedy);
    json_close_line(&printer->text);
    printer_end_line(printer);
}

static void print_text(struct printer *printer, enum feature feature, const char *problem,
                       const char *remedy)
{
    printer_style(printer, problem ? STYLE_BAD : STYLE_GOOD);
    buffer_format(&printer->text, "%-*s", MARK_WIDTH, problem ? "no" : "ok");
    printer_style(printer, STYLE_PLAIN);
    buffer_format(&printer->text, "%-*s %s", NAME_WIDTH, feature_name(feature),
                  feature_purpose(feature));
    printer_end_line(printer);
    if (problem)
        printer_line(printer, STYLE_FAINT, "%*s %s", MARK_WIDTH + NAME_WIDTH, "", problem);
    if (remedy)
        printer_line(printer, STYLE_ACCENT, "%*s %s", MARK_WIDTH + NAME_WIDTH, "", remedy);
}

struct sonde_error *sonde_doctor(bool json, FILE *to)
{
    struct printer printer = printer_on(to);
    for (enum feature feature = 0; feature < FEATURE_COUNT; feature++) {
        struct sonde_error *error = feature_check(feature);
        SCOPED_FREE char *message = error ? text_copy(sonde_error_message(error)) : NULL;
        sonde_error_free(error);
        char *remedy = message;
        const char *problem = strsep(&remedy, "\n");
        (json ? print_json : print_text)(&printer, feature, problem, remedy);
    }
    return printer_finish(&printer);
}
