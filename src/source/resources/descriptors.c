/*
 * The event fds. A close is stamped when it begins and an opening when it ends, so a number that
 * passes between threads is in the right order.
 */
#include "base/kernel_names.h"
#include "engine/memory/lane.h"
#include "source/resources/makers.h"
#include "source/resources/resources.h"
#include "source/resources/teller.h"
#include "target/selection.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>

struct opener {
    struct told_process told;
    struct descriptors opened; /* those that were seen to be opened; "" if they have no name */
    const struct image *image;
    bool is_between_programs;
};

struct descriptor_listener {
    struct call_listener listener;
    struct teller teller;
    struct map openers;  /* by pid */
    struct map owners;   /* by image: the pid that it ends with, which a vfork's child is not */
    struct map closings; /* by strand: set if the close that it is in has been told of */
};

/* One call, and the process that makes it. */
struct step {
    struct descriptor_listener *self;
    struct opener *opener;
    const struct heard_call *heard;
};

static struct descriptor_listener *self_of(const struct call_listener *listener)
{
    return CONTAINER_OF(listener, struct descriptor_listener, listener);
}

static struct step step_of(struct call_listener *listener, const struct heard_call *heard)
{
    struct descriptor_listener *self = self_of(listener);
    const uint32_t pid = (uint32_t)heard->lane->strand->pid;
    struct opener *opener = map_get_pointer(&self->openers, pid);
    if (!opener) {
        const struct image *image = heard->lane->image;
        opener = NEW(struct opener);
        opener->told.inherits = image->history.is_inherited || image->was_running ||
                                map_get(&self->owners, (uintptr_t)image);
        map_put_pointer(&self->openers, pid, opener);
    }
    return (struct step){self, opener, heard};
}

static void end_opener(struct descriptor_listener *self, uint32_t pid)
{
    struct opener *opener = map_value_pointer(map_remove(&self->openers, pid));
    if (!opener)
        return;
    teller_end_process(&self->teller, &opener->told);
    descriptors_clear(&opener->opened);
    free(opener);
}

static void tell(const struct step *step, struct holding_event event)
{
    const struct made_call *call = step->heard->call;
    teller_add(&step->self->teller, &step->opener->told, step->heard,
               call ? call->kind->name : "exec", event);
}

static const char *name_if_opened(const struct step *step, uint32_t fd)
{
    return descriptors_find(&step->opener->opened, fd);
}

static void tell_of_close(const struct step *step, uint32_t fd, const char *name)
{
    tell(step, (struct holding_event){HEAP_FREE, fd, .path = name});
    descriptors_set(&step->opener->opened, fd, NULL);
}

/* A number that is open already is closed first, as by dup2. */
static void tell_of_opening(const struct step *step, uint32_t fd, const char *name)
{
    if (name_if_opened(step, fd))
        tell_of_close(step, fd, name_if_opened(step, fd));
    tell(step, (struct holding_event){HEAP_ALLOCATE, fd, .path = name});
    descriptors_set(&step->opener->opened, fd, text_copy(name ? name : ""));
}

static int compare_numbers(const void *first, const void *second)
{
    return COMPARE(*(const uint32_t *)first, *(const uint32_t *)second);
}

/* Those from `first` to `last` that are not among `kept`, which may be NULL. */
static void close_many(const struct step *step, uint32_t first, uint32_t last,
                       const struct descriptors *kept)
{
    SCOPED_VECTOR(uint32_t) closed = {0};
    MAP_EACH (entry, &step->opener->opened.names)
        if (entry->key >= first && entry->key <= last &&
            !(kept && descriptors_find(kept, entry->key)))
            VECTOR_PUSH(&closed, (uint32_t)entry->key);
    VECTOR_SORT(&closed, compare_numbers);
    VECTOR_EACH (fd, &closed)
        tell_of_close(step, *fd, name_if_opened(step, *fd));
}

static void begin_close(const struct step *step, uint32_t fd)
{
    const char *name = name_if_opened(step, fd);
    name = name ? name : descriptors_find(step->heard->descriptors, fd);
    if (!name)
        return;
    tell_of_close(step, fd, name);
    map_put(&step->self->closings, (uintptr_t)step->heard->lane->strand, true);
}

/* Whatever else it fails with, a close has closed its descriptor. */
static void end_close(const struct step *step, uint32_t fd, int error)
{
    bool was_told = map_remove(&step->self->closings, (uintptr_t)step->heard->lane->strand);
    if (error == EBADF)
        tell(step, (struct holding_event){HEAP_FREE, fd, .error = error});
    else if (!was_told && !name_if_opened(step, fd))
        tell_of_close(step, fd, NULL);
}

static bool is_close(const struct made_call *call)
{
    return call->kind->effect == EFFECT_CLOSE && (int)call->arguments[0] >= 0;
}

static void began(struct call_listener *listener, const struct heard_call *heard)
{
    const struct made_call *call = heard->call;
    if (!call->kind->effect || call->began_earlier)
        return;
    const struct step step = step_of(listener, heard);
    const uint32_t pid = (uint32_t)heard->lane->strand->pid, first = (uint32_t)call->arguments[0];
    if (is_close(call))
        begin_close(&step, first);
    else if (call->kind->effect == EFFECT_CLOSE_RANGE &&
             !((uint32_t)call->arguments[2] & ~CLOSE_RANGE_UNSHARE))
        close_many(&step, first, (uint32_t)call->arguments[1], NULL);
    else if (call->number == __NR_exit_group &&
             map_get(&step.self->owners, (uintptr_t)heard->lane->image) != pid)
        end_opener(step.self, pid);
}

static bool returns_descriptor(const struct made_call *call)
{
    const uint64_t *arguments = call->arguments;
    switch (call->kind->effect) {
    case EFFECT_FCNTL:
        return (int)arguments[1] == F_DUPFD || (int)arguments[1] == F_DUPFD_CLOEXEC;
    case EFFECT_DUP:
        return call->result != (int)arguments[0];
    case EFFECT_CREATE:
        /* signalfd changes the descriptor that it is given, if any. */
        return !strstr(call->kind->name, "signalfd") || (int)arguments[0] < 0;
    default:
        return call->kind->effect >= EFFECT_OPEN && call->kind->effect <= EFFECT_ACCEPT;
    }
}

static void open_each(const struct step *step, struct cursor numbers, const char *name)
{
    while (cursor_left(&numbers) >= sizeof(int)) {
        uint32_t fd = cursor_u32(&numbers);
        tell_of_opening(step, fd, name ? name : descriptors_find(step->heard->descriptors, fd));
    }
}

static void open_piece(const struct step *step, unsigned slot)
{
    const struct piece piece = step->heard->call->after[slot];
    open_each(step, cursor_over(piece.bytes, piece.size), NULL);
}

static void receive(const struct step *step)
{
    const struct made_call *call = step->heard->call;
    struct cursor numbers = message_descriptors(call->after[SLOT_MESSAGE_CONTROL]);
    if (!cursor_left(&numbers))
        return;
    const char *socket = descriptors_find(step->heard->descriptors, call->arguments[0]);
    SCOPED_FREE char *name = text_format("received over %s", socket ? socket : "a socket");
    open_each(step, numbers, name);
}

static void rename_socket(const struct step *step, uint32_t fd)
{
    const char *name = descriptors_find(step->heard->descriptors, fd);
    if (!name || !name_if_opened(step, fd) || strcmp(name, name_if_opened(step, fd)) == 0)
        return;
    tell(step, (struct holding_event){HEAP_CHANGE, fd, .path = name});
    descriptors_set(&step->opener->opened, fd, text_copy(name));
}

static void succeed(const struct step *step)
{
    const struct made_call *call = step->heard->call;
    const uint32_t result = (uint32_t)call->result;
    if (call->number == __NR_io_uring_setup)
        catalog_warn_of_omission(step->self->teller.setup->catalog,
                                 "the program uses io_uring; descriptors that a ring opens or "
                                 "closes are not seen");
    if (returns_descriptor(call))
        return tell_of_opening(step, result, descriptors_find(step->heard->descriptors, result));
    switch (call->kind->effect) {
    case EFFECT_PIPE:
        return open_piece(step, 0);
    case EFFECT_SOCKETPAIR:
        return open_piece(step, 3);
    case EFFECT_CLONE:
        return open_piece(step, SLOT_PIDFD);
    case EFFECT_RECEIVE:
        return receive(step);
    case EFFECT_BIND:
    case EFFECT_NAME:
    case EFFECT_CONNECT:
        return rename_socket(step, (uint32_t)call->arguments[0]);
    case EFFECT_EXEC:
        step->opener->is_between_programs = true;
        return;
    default:
        if (call_made_descriptor(call))
            tell_of_opening(step, result, call_made_descriptor(call));
    }
}

static void ended(struct call_listener *listener, const struct heard_call *heard)
{
    const struct made_call *call = heard->call;
    if (!call->kind->effect && !call_may_make_descriptor(call->number))
        return;
    const struct step step = step_of(listener, heard);
    const int error = error_in_result(call->result);
    if (is_close(call))
        end_close(&step, (uint32_t)call->arguments[0], error);
    else if (error == EMFILE || error == ENFILE)
        tell(&step, (struct holding_event){HEAP_ALLOCATE, .error = error});
    else if (!error || (error == EINPROGRESS && call->kind->effect == EFFECT_CONNECT))
        succeed(&step);
}

/* After an exec, the list shows what it has closed. Any other list is that of a new process. */
static void listed(struct call_listener *listener, const struct heard_call *heard,
                   uint64_t program_break)
{
    (void)program_break;
    struct descriptor_listener *self = self_of(listener);
    const struct lane *lane = heard->lane;
    const uint32_t pid = (uint32_t)lane->strand->pid;
    const struct opener *known = map_get_pointer(&self->openers, pid);
    if (known && !known->is_between_programs)
        end_opener(self, pid);
    const struct step step = step_of(listener, heard);
    step.opener->is_between_programs = false;
    step.opener->image = lane->image;
    if (!map_get(&self->owners, (uintptr_t)lane->image))
        map_put(&self->owners, (uintptr_t)lane->image, pid);
    close_many(&step, 0, UINT32_MAX, heard->descriptors);
}

static void end_strand(struct call_listener *listener, const struct lane *lane)
{
    map_remove(&self_of(listener)->closings, (uintptr_t)lane->strand);
}

static void end_image(struct call_listener *listener, const struct image *image)
{
    struct descriptor_listener *self = self_of(listener);
    const uint32_t pid = (uint32_t)map_remove(&self->owners, (uintptr_t)image);
    const struct opener *opener = map_get_pointer(&self->openers, pid);
    if (opener && opener->image == image && !opener->is_between_programs)
        end_opener(self, pid);
}

static unsigned wants(const struct call_listener *listener, uint32_t number,
                      const struct call_kind *kind)
{
    if (!kind->effect && !call_may_make_descriptor(number))
        return 0;
    return teller_mode(&self_of(listener)->teller, kind->effect < EFFECT_BIND);
}

static void free_listener(struct call_listener *listener)
{
    struct descriptor_listener *self = self_of(listener);
    MAP_EACH (entry, &self->openers) {
        struct opener *opener = map_value_pointer(entry->value);
        descriptors_clear(&opener->opened);
        free(opener);
    }
    map_free(&self->openers);
    map_free(&self->owners);
    map_free(&self->closings);
    teller_free(&self->teller);
    free(self);
}

struct sonde_error *descriptors_add_source(const struct run_setup *setup,
                                           struct inner_sources *sources)
{
    if (!setup->selection->descriptors)
        return NULL;
    struct teller teller;
    TRY(teller_init(&teller, setup, RESOURCE_DESCRIPTORS));
    struct descriptor_listener *self = NEW(struct descriptor_listener);
    self->teller = teller;
    self->listener = (struct call_listener){.wants = wants,
                                            .began = began,
                                            .ended = ended,
                                            .listed = listed,
                                            .end_strand = end_strand,
                                            .end_image = end_image,
                                            .free = free_listener};
    system_calls_listen(setup, sources, &self->listener);
    return NULL;
}
