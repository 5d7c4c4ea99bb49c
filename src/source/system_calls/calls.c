#include "source/system_calls/calls.h"

#include "arch/kernel.h"
#include "source/system_calls/prototypes.h"

#include <assert.h>
#include <sys/socket.h>

#define CLONE_PIDFD_ARGUMENT 2
#define UNKNOWN_PROTOTYPE "arg1:hex arg2:hex arg3:hex arg4:hex arg5:hex arg6:hex"

static bool ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text), size = strlen(ending);
    return length >= size && strcmp(text + length - size, ending) == 0;
}

static const char *usual_form_of(const char *name)
{
    if (ends_with(name, "fd"))
        return "fd";
    return ends_with(name, "path") || strcmp(name, "pathname") == 0 ? "<text" : "int";
}

static enum piece_kind piece_kind_of(const struct parameter *parameter, bool is_array)
{
    if (is_array)
        return parameter->is_at_exit && !parameter->is_second_look ? PIECE_RESULTS : PIECE_ELEMENTS;
    /* Before the call, the length of an address or an option is an argument of its own. */
    if (parameter->form->piece_kind == PIECE_MEASURED && !parameter->is_at_exit)
        return PIECE_WHOLE;
    bool is_followed = parameter->is_pointer || parameter->form->kind >= FORM_CREATION_MODE;
    return is_followed ? parameter->form->piece_kind : PIECE_NONE;
}

static void add_parameter(struct call_kind *kind, struct forms *forms, char *word)
{
    assert(kind->parameter_count < MOST_PARAMETERS);
    struct parameter *parameter = &kind->parameters[kind->parameter_count];
    const char *form = word;
    char *index = strsep((char **)&form, ":");
    parameter->name = strsep(&index, "@");
    parameter->index = (uint8_t)(index ? (size_t)(*index - '0') : kind->parameter_count);
    parameter->is_second_look = parameter->index < kind->parameter_count++;
    form = form ? form : usual_form_of(parameter->name);
    parameter->is_at_exit = *form == '>';
    parameter->is_pointer = *form == '<' || *form == '>';
    bool is_array = form[parameter->is_pointer] == '[';
    parameter->form = forms_find(forms, form + parameter->is_pointer + is_array);
    parameter->piece_kind = piece_kind_of(parameter, is_array);
}

static void set_outcome(struct call_kind *kind, struct forms *forms, const char *word)
{
    static const char *const effects[] = {
        [EFFECT_OPEN] = "=open",     [EFFECT_DUP] = "=dup",
        [EFFECT_SOCKET] = "=socket", [EFFECT_ACCEPT] = "=accept",
        [EFFECT_CLOSE] = "!close",   [EFFECT_CLOSE_RANGE] = "!close_range",
        [EFFECT_PIPE] = "!pipe",     [EFFECT_SOCKETPAIR] = "!socketpair",
        [EFFECT_FCNTL] = "!fcntl",   [EFFECT_RECEIVE] = "!receive",
        [EFFECT_BIND] = "!bind",     [EFFECT_CONNECT] = "!connect",
        [EFFECT_CHDIR] = "!chdir",   [EFFECT_EXEC] = "!exec",
        [EFFECT_EXIT] = "!exit",     [EFFECT_NAME] = "!name",
        [EFFECT_CLONE] = "!clone",
    };
    for (size_t i = 0; i < COUNT_OF(effects); i++)
        if (effects[i] && strcmp(effects[i], word) == 0)
            kind->effect = (uint8_t)i;
    if (word[1] == ':') {
        kind->effect = EFFECT_CREATE;
        kind->creates = word + 2;
    } else if (!kind->effect) {
        kind->result = forms_find(forms, word + 1);
    }
}

void call_kinds_read(struct call_kinds *kinds)
{
    struct forms *forms = &kinds->forms;
    for (uint32_t number = 0; number < CALL_NUMBERS; number++) {
        struct call_kind *kind = &kinds->all[number];
        SCOPED_FREE char *known = arch_system_call_name((int)number, false);
        kind->name =
            known ? pool_text(&forms->pool, known, strlen(known)) : recent_call_name(number);
        kind->result = forms_find(forms, "long");
        const char *prototype = kind->name ? prototype_of(kind->name) : NULL;
        prototype = prototype ? prototype : UNKNOWN_PROTOTYPE;
        char *rest = pool_text(&forms->pool, prototype, strlen(prototype));
        for (char *word; (word = strsep(&rest, " "));) {
            if (*word == '=' || *word == '!')
                set_outcome(kind, forms, word);
            else if (*word)
                add_parameter(kind, forms, word);
        }
    }
}

void call_kinds_free(struct call_kinds *kinds)
{
    forms_free(&kinds->forms);
}

void call_kind_order_pieces(const struct call_kind *kind, struct piece_order *orders)
{
    size_t count = 0;
    if (kind->effect == EFFECT_CLONE)
        orders[count++] = (struct piece_order){
            PIECE_PIDFD, kind->parameters->is_pointer ? 0 : CLONE_PIDFD_ARGUMENT, true, 0};
    for (size_t i = 0; i < kind->parameter_count; i++) {
        const struct parameter *parameter = &kind->parameters[i];
        if (!parameter->piece_kind)
            continue;
        assert(count < MOST_PIECE_ORDERS);
        bool is_array = parameter_is_array(parameter);
        orders[count++] =
            (struct piece_order){parameter->piece_kind, parameter->index, parameter->is_at_exit,
                                 (uint8_t)(parameter->form->size / (is_array ? 1 : 2))};
    }
}

bool pieces_read(struct cursor bytes, struct piece pieces[PIECE_SLOTS])
{
    while (cursor_left(&bytes)) {
        uint16_t size = cursor_u16(&bytes);
        uint8_t slot = cursor_u8(&bytes), flags = cursor_u8(&bytes);
        const uint8_t *start = cursor_take(&bytes, size);
        if (bytes.failed || slot >= PIECE_SLOTS)
            return false;
        pieces[slot] = (struct piece){start, size, flags};
    }
    return true;
}

struct cursor made_call_address(const struct made_call *call, unsigned index)
{
    struct piece given = call->before[index], returned = call->after[index];
    if (!returned.bytes)
        return cursor_over(given.bytes, given.size);
    /* The kernel says how long the address is, even if the program's buffer was shorter. */
    struct cursor room = cursor_over(call->before[index + 1].bytes, call->before[index + 1].size);
    uint32_t size = cursor_u32(&room);
    return cursor_over(returned.bytes, MIN(returned.size, size));
}

struct cursor message_descriptors(struct piece control)
{
    struct cursor rest = cursor_over(control.bytes, control.size);
    while (cursor_left(&rest) >= sizeof(struct cmsghdr)) {
        struct cmsghdr header;
        memcpy(&header, cursor_take(&rest, sizeof header), sizeof header);
        size_t size = MIN(header.cmsg_len - sizeof header, cursor_left(&rest));
        if (header.cmsg_level == SOL_SOCKET && header.cmsg_type == SCM_RIGHTS)
            return cursor_part(&rest, size / sizeof(int) * sizeof(int));
        cursor_take(&rest, CMSG_ALIGN(size));
    }
    return cursor_over(NULL, 0);
}
