#include "source/system_calls/arguments.h"

#include "base/kernel_names.h"
#include "base/text.h"
#include "stream/value.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

static void write_name(struct value_writer writer, uint64_t number)
{
    value_write(writer.payload,
                &(struct value){VALUE_NAME, number, .text = (const char *)writer.scratch->data,
                                .length = writer.scratch->size});
}

static void append_octal(struct buffer *out, uint64_t number)
{
    char digits[24], *first = digits + sizeof digits;
    for (; number; number >>= 3)
        *--first = (char)('0' + (number & 7));
    buffer_byte(out, '0');
    buffer_append(out, first, (size_t)(digits + sizeof digits - first));
}

/* As [INT TERM], or as ~[KILL STOP] where most are in it. */
static void append_signals(struct buffer *out, uint64_t set)
{
    bool is_most = __builtin_popcountll(set) > 32;
    buffer_text(out, is_most ? "~[" : "[");
    for (uint64_t left = is_most ? ~set : set; left; left &= left - 1) {
        size_t start = out->size;
        signal_as_text(out, (uint64_t)__builtin_ctzll(left) + 1);
        out->size -= strlen("SIG");
        memmove(out->data + start, out->data + start + strlen("SIG"), out->size - start);
        buffer_text(out, left & (left - 1) ? " " : "");
    }
    buffer_byte(out, ']');
}

static void append_status(struct buffer *out, int status)
{
    if (WIFEXITED(status)) {
        buffer_format(out, "exited with %d", WEXITSTATUS(status));
    } else if (WIFCONTINUED(status)) {
        buffer_text(out, "continued");
    } else {
        buffer_text(out, WIFSTOPPED(status) ? "stopped by " : "killed by ");
        signal_as_text(out, (uint64_t)(WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status)));
    }
}

/* Leaves the number's name in `out`, or nothing if it has none. */
static void append_name(struct buffer *out, const struct form *form, uint64_t number)
{
    if (form->kind == FORM_NAMED) {
        constants_as_text(out, form->constants, number);
    } else if (form->kind == FORM_FILE_MODE || form->kind == FORM_OCTAL) {
        if (form->constants && constants_as_text(out, form->constants, number & S_IFMT)) {
            buffer_byte(out, '|');
            number &= ~(uint64_t)S_IFMT;
        }
        append_octal(out, number);
    } else if (form->kind == FORM_SIGNAL && number) {
        signal_as_text(out, number);
    } else if (form->kind == FORM_SIGNALS) {
        append_signals(out, number);
    } else if (form->kind == FORM_STATUS) {
        append_status(out, (int)number);
    } else if (form->kind == FORM_LIMIT && number == UINT64_MAX) {
        buffer_text(out, "RLIM_INFINITY");
    } else if (form->kind == FORM_DESCRIPTOR && (int)number == AT_FDCWD) {
        buffer_text(out, "AT_FDCWD");
    }
}

static void write_sized_number(struct value_writer writer, const struct form *form, uint64_t number,
                               size_t size)
{
    const unsigned unused = 64 - 8 * (unsigned)size;
    const bool is_signed = form->kind == FORM_SIGNED || form->kind == FORM_DESCRIPTOR;
    number =
        is_signed ? (uint64_t)((int64_t)(number << unused) >> unused) : number << unused >> unused;
    writer.scratch->size = 0;
    if (form->kind >= FORM_OCTAL)
        append_name(writer.scratch, form, number);
    if (writer.scratch->size)
        return write_name(writer, number);
    bool is_hex = form->kind == FORM_HEX || (form->kind == FORM_NAMED && number > UINT8_MAX);
    buffer_byte(writer.payload, is_signed ? VALUE_SIGNED : is_hex ? VALUE_HEX : VALUE_UNSIGNED);
    buffer_varint(writer.payload, is_signed ? zigzag_encode((int64_t)number) : number);
}

void number_write(struct value_writer writer, const struct form *form, uint64_t number)
{
    write_sized_number(writer, form, number, form->size);
}

static void write_text(struct value_writer writer, const void *text, size_t length, bool is_cut)
{
    value_write_text(writer.payload, is_cut ? VALUE_CUT_STRING : VALUE_STRING, text, length);
}

static void write_member_name(struct value_writer writer, const char *name)
{
    write_text(writer, name, strlen(name), false);
}

/* A number, a struct or an array of characters, all of whose bytes are there. */
static void write_fixed(struct value_writer writer, const struct form *form, const uint8_t *bytes,
                        size_t size)
{
    if (form->kind == FORM_TEXT)
        return write_text(writer, bytes, strnlen((const char *)bytes, size), false);
    if (form->kind != FORM_STRUCT) {
        struct cursor number = cursor_over(bytes, size);
        return write_sized_number(writer, form, cursor_number(&number, size), size);
    }
    value_write_number(writer.payload, form->members->name ? VALUE_STRUCT : VALUE_ARRAY,
                       form->member_count);
    for (const struct form_member *member = form->members;
         member < form->members + form->member_count; member++) {
        if (member->name)
            write_member_name(writer, member->name);
        write_fixed(writer, member->form, bytes + member->offset, member->size);
    }
}

/* An array that was cut ends with an empty text that was. */
static void begin_array(struct value_writer writer, size_t count, struct piece piece)
{
    value_write_number(writer.payload, VALUE_ARRAY, count + (piece.flags != 0));
}

static void end_array(struct value_writer writer, struct piece piece)
{
    if (piece.flags)
        write_text(writer, "", 0, true);
}

static bool is_hidden(const struct form *form, const uint8_t *element)
{
    const struct form_member *last = &form->members[form->member_count - 1];
    struct cursor number = cursor_over(element + last->offset, last->size);
    return form->hides_zeros && !cursor_number(&number, last->size);
}

static void write_elements(struct value_writer writer, const struct form *form, struct piece piece)
{
    const uint8_t *end = piece.bytes + piece.size - piece.size % form->size;
    size_t count = 0;
    for (const uint8_t *at = piece.bytes; at < end; at += form->size)
        count += !is_hidden(form, at);
    begin_array(writer, count, piece);
    for (const uint8_t *at = piece.bytes; at < end; at += form->size)
        if (!is_hidden(form, at))
            write_fixed(writer, form, at, form->size);
    end_array(writer, piece);
}

static void write_texts(struct value_writer writer, struct piece piece)
{
    const char *at = (const char *)piece.bytes, *end = at + piece.size;
    size_t count = 0;
    for (const char *each = at; each < end; each++)
        count += !*each;
    begin_array(writer, count, piece);
    for (; count; count--, at += strlen(at) + 1)
        write_text(writer, at, strlen(at), false);
    if (piece.flags)
        write_text(writer, at, (size_t)(end - at), true);
}

static void write_set(struct value_writer writer, struct piece piece, uint64_t bits)
{
    size_t count = 0;
    bits = MIN(bits, piece.size * 8ULL);
    for (uint64_t i = 0; i < bits; i++)
        count += piece.bytes[i / 8] >> i % 8 & 1;
    begin_array(writer, count, piece);
    for (uint64_t i = 0; i < bits; i++)
        if (piece.bytes[i / 8] >> i % 8 & 1)
            value_write_number(writer.payload, VALUE_UNSIGNED, i);
    end_array(writer, piece);
}

static void write_address(struct value_writer writer, struct cursor address)
{
    writer.scratch->size = 0;
    socket_address_as_text(writer.scratch, address);
    write_text(writer, writer.scratch->data, writer.scratch->size, false);
}

static void write_message(struct value_writer writer, const struct piece *pieces, unsigned index)
{
    struct piece name = pieces[SLOT_MESSAGE_NAME];
    struct cursor passed = message_descriptors(pieces[SLOT_MESSAGE_CONTROL]);
    value_write_number(writer.payload, VALUE_STRUCT,
                       1 + (name.size > 0) + (cursor_left(&passed) > 0));
    if (name.size) {
        write_member_name(writer, "msg_name");
        write_address(writer, cursor_over(name.bytes, name.size));
    }
    write_member_name(writer, "msg_iov");
    write_text(writer, pieces[index].bytes, pieces[index].size, pieces[index].flags);
    if (!cursor_left(&passed))
        return;
    write_member_name(writer, "SCM_RIGHTS");
    value_write_number(writer.payload, VALUE_ARRAY, cursor_left(&passed) / sizeof(int));
    while (cursor_left(&passed))
        value_write_number(writer.payload, VALUE_UNSIGNED, cursor_u32(&passed));
}

static void write_option_value(struct value_writer writer, struct cursor value, bool is_cut)
{
    if (cursor_left(&value) == sizeof(int) && !is_cut)
        value_write_number(writer.payload, VALUE_SIGNED, (uint64_t)(int32_t)cursor_u32(&value));
    else
        write_text(writer, value.at, cursor_left(&value), is_cut);
}

static void write_pointed(struct value_writer writer, const struct made_call *call,
                          const struct parameter *parameter, const struct form *form)
{
    const struct piece *pieces = parameter->is_at_exit ? call->after : call->before;
    const struct piece piece = pieces[parameter->index];
    if (parameter_is_array(parameter))
        return write_elements(writer, form, piece);
    switch (form->kind) {
    case FORM_TEXT:
        return write_text(writer, piece.bytes, strnlen((const char *)piece.bytes, piece.size),
                          piece.flags);
    case FORM_BYTES:
        return write_text(writer, piece.bytes, piece.size, piece.flags);
    case FORM_TEXTS:
        return write_texts(writer, piece);
    case FORM_ADDRESS:
        return write_address(writer, made_call_address(call, parameter->index));
    case FORM_OPTION_VALUE:
        return write_option_value(writer, made_call_address(call, parameter->index), piece.flags);
    case FORM_MESSAGE:
        return write_message(writer, pieces, parameter->index);
    case FORM_SET:
        return write_set(writer, piece,
                         form->piece_kind == PIECE_SET ? (uint32_t)call->arguments[0] : UINT64_MAX);
    default:
        return write_fixed(writer, form, piece.bytes, form->size);
    }
}

/* With WNOHANG, a wait succeeds without a child to tell of, and leaves the memory as it was. */
static bool is_left_unfilled(const struct made_call *call, const struct parameter *parameter)
{
    if (call->number == __NR_wait4)
        return parameter->is_at_exit && !call->result;
    if (call->number != __NR_waitid || !parameter->is_at_exit)
        return false;
    struct cursor child = cursor_over(call->after[2].bytes, call->after[2].size);
    return cursor_left(&child) && !cursor_u32(&child); /* its si_signo */
}

void argument_write(struct value_writer writer, const struct made_call *call,
                    const struct parameter *parameter)
{
    const struct form *form = form_choose(parameter->form, call->arguments, parameter->index);
    const uint64_t argument = call->arguments[parameter->index];
    const struct piece piece =
        (parameter->is_at_exit ? call->after : call->before)[parameter->index];
    const bool is_array = parameter_is_array(parameter);
    if (!form || (parameter->is_second_look && !piece.bytes))
        buffer_byte(writer.payload, VALUE_ABSENT);
    else if (!parameter->is_pointer && form->kind != FORM_STRUCT)
        number_write(writer, form, argument);
    else if (!argument)
        buffer_byte(writer.payload, VALUE_NULL);
    else if (!piece.bytes || is_left_unfilled(call, parameter)) /* as after any failure */
        buffer_byte(writer.payload, VALUE_ABSENT);
    else if ((piece.flags & PIECE_FAULTED && !piece.size) || (!is_array && piece.size < form->size))
        value_write_number(writer.payload, VALUE_UNAVAILABLE, UNAVAILABLE_FAULT);
    else
        write_pointed(writer, call, parameter, form);
}
