#include "source/system_calls/descriptors.h"

#include "base/kernel_names.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/socket.h>

#define WORKING_DIRECTORY ((uint32_t)AT_FDCWD)
#define TO_PEER "->"

void descriptors_clear(struct descriptors *descriptors)
{
    MAP_EACH (entry, &descriptors->names)
        free(map_value_pointer(entry->value));
    map_free(&descriptors->names);
}

void descriptors_set(struct descriptors *descriptors, uint64_t fd, char *name)
{
    free(map_value_pointer(map_remove(&descriptors->names, (uint32_t)fd)));
    if (name && !descriptors->unseen_users)
        map_put_pointer(&descriptors->names, (uint32_t)fd, name);
    else
        free(name);
}

static void close_range_of(struct descriptors *descriptors, uint32_t first, uint32_t last)
{
    SCOPED_VECTOR(uint64_t) closed = {0};
    MAP_EACH (entry, &descriptors->names)
        if (entry->key >= first && entry->key <= last && entry->key != WORKING_DIRECTORY)
            VECTOR_PUSH(&closed, entry->key);
    VECTOR_EACH (fd, &closed)
        descriptors_set(descriptors, *fd, NULL);
}

void descriptors_begin_call(struct descriptors *descriptors, const struct made_call *call)
{
    const uint64_t *arguments = call->arguments;
    if (call->kind->effect == EFFECT_CLOSE && (uint32_t)arguments[0] != WORKING_DIRECTORY)
        descriptors_set(descriptors, arguments[0], NULL);
    if (call->kind->effect == EFFECT_CLOSE_RANGE && !(arguments[2] & CLOSE_RANGE_CLOEXEC))
        close_range_of(descriptors, (uint32_t)arguments[0], (uint32_t)arguments[1]);
}

static char *copy_of(const struct descriptors *descriptors, uint64_t fd)
{
    const char *name = descriptors_find(descriptors, fd);
    return name ? text_copy(name) : NULL;
}

/* Links are not followed, so `..` has to stay. */
static char *path_of(const struct descriptors *descriptors, const struct made_call *call)
{
    enum {
        LONGEST = 2 * PIECE_TEXT_LIMIT
    };
    const bool is_at = call->kind->parameters->form->kind == FORM_DESCRIPTOR;
    const struct piece piece = call->before[is_at];
    const char *directory =
        descriptors_find(descriptors, is_at ? call->arguments[0] : WORKING_DIRECTORY);
    if (!piece.bytes || piece.flags)
        return NULL;
    SCOPED_FREE char *path = text_copy_part((const char *)piece.bytes, piece.size);
    if (*path == '/')
        return TAKE(path);
    if (!directory || strlen(directory) > LONGEST)
        return NULL;
    const char *rest = path;
    while (rest[0] == '.' && (rest[1] == '/' || !rest[1]))
        rest += 1 + strspn(rest + 1, "/");
    bool needs_slash = *rest && *directory && directory[strlen(directory) - 1] != '/';
    return text_format("%s%s%s", directory, needs_slash ? "/" : "", rest);
}

/* As "TCP:127.0.0.1:80" once it is bound, and with "->127.0.0.1:4242" after that if connected. */
static char *socket_with(const struct descriptors *descriptors, const struct made_call *call,
                         const char *separator)
{
    const char *name = descriptors_find(descriptors, call->arguments[0]);
    name = name ? name : "socket";
    const char *peer = strstr(name, TO_PEER);
    SCOPED_BUFFER text = {0}, address = {0};
    buffer_append(&text, name, peer ? (size_t)(peer - name) : strlen(name));
    socket_address_as_text(&address, made_call_address(call, 1));
    if (address.size)
        buffer_format(&text, "%s%s", separator, buffer_string(&address));
    return text_copy(buffer_string(&text));
}

/* Only a whole address takes the place of one that had the port 0. */
static void rebind(struct descriptors *descriptors, const struct made_call *call)
{
    const char *name = descriptors_find(descriptors, call->arguments[0]);
    struct cursor address = made_call_address(call, 1);
    if (!name || cursor_left(&address) < call->after[1].size)
        return;
    SCOPED_BUFFER text = {0};
    buffer_append(&text, name, strcspn(name, ":-"));
    if (cursor_left(&address) > sizeof(sa_family_t)) {
        buffer_byte(&text, ':');
        socket_address_as_text(&text, address);
    }
    buffer_text(&text, strstr(name, TO_PEER) ? strstr(name, TO_PEER) : "");
    descriptors_set(descriptors, call->arguments[0], text_copy(buffer_string(&text)));
}

static void set_each(struct descriptors *descriptors, struct cursor numbers, const char *name)
{
    while (cursor_left(&numbers) >= sizeof(int))
        descriptors_set(descriptors, cursor_u32(&numbers), name ? text_copy(name) : NULL);
}

static struct cursor bytes_of(struct piece piece)
{
    return cursor_over(piece.bytes, piece.size);
}

void descriptors_end_call(struct descriptors *descriptors, const struct made_call *call)
{
    const uint64_t *arguments = call->arguments, result = (uint64_t)call->result;
    const enum call_effect effect = call->kind->effect;
    if (call->result < 0 && (effect != EFFECT_CONNECT || call->result != -EINPROGRESS))
        return;
    switch (effect) {
    case EFFECT_OPEN:
        return descriptors_set(descriptors, result, path_of(descriptors, call));
    case EFFECT_FCNTL:
        if ((int)arguments[1] != F_DUPFD && (int)arguments[1] != F_DUPFD_CLOEXEC)
            return;
        return descriptors_set(descriptors, result, copy_of(descriptors, arguments[0]));
    case EFFECT_DUP:
        return descriptors_set(descriptors, result, copy_of(descriptors, arguments[0]));
    case EFFECT_SOCKET:
        return descriptors_set(descriptors, result,
                               text_copy(socket_kind_name((int)arguments[0], (int)arguments[1])));
    case EFFECT_ACCEPT:
        return descriptors_set(descriptors, result, socket_with(descriptors, call, TO_PEER));
    case EFFECT_CREATE:
        return descriptors_set(descriptors, result, text_copy(call->kind->creates));
    case EFFECT_PIPE:
        return set_each(descriptors, bytes_of(call->after[0]), "pipe");
    case EFFECT_SOCKETPAIR:
        return set_each(descriptors, bytes_of(call->after[3]),
                        socket_kind_name((int)arguments[0], (int)arguments[1]));
    case EFFECT_RECEIVE:
        return set_each(descriptors, message_descriptors(call->after[SLOT_MESSAGE_CONTROL]), NULL);
    case EFFECT_CLONE:
        return set_each(descriptors, bytes_of(call->after[SLOT_PIDFD]), "anon_inode:[pidfd]");
    case EFFECT_BIND:
        return descriptors_set(descriptors, arguments[0], socket_with(descriptors, call, ":"));
    case EFFECT_NAME:
        return rebind(descriptors, call);
    case EFFECT_CONNECT:
        return descriptors_set(descriptors, arguments[0], socket_with(descriptors, call, TO_PEER));
    case EFFECT_CHDIR:
        return descriptors_set(descriptors, WORKING_DIRECTORY,
                               call->before[0].bytes ? path_of(descriptors, call)
                                                     : copy_of(descriptors, arguments[0]));
    default:
        return;
    }
}
