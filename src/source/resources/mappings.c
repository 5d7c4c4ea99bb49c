/*
 * The event mmap. An unmapping is stamped when it begins and a mapping when it ends, so an address
 * that passes between threads is in the right order. sonde's own calls pass no hook.
 */
#include "base/kernel_names.h"
#include "base/page.h"
#include "engine/memory/lane.h"
#include "process/proc.h"
#include "source/resources/resources.h"
#include "source/resources/teller.h"
#include "target/selection.h"

#include <errno.h>
#include <sys/shm.h>
#include <sys/stat.h>

#define USUAL_HUGE_PAGE (2UL << 20)
/* No CPU gives a program addresses from here on. */
#define ADDRESS_LIMIT (1ULL << 57)

/* An mremap that has begun, and whose old range the kernel may give away before it is seen to end.
 */
struct remapping {
    const struct strand *strand;
    uint64_t start, size;
};

struct address_space {
    struct told_process told;
    uint64_t program_break; /* 0 until it is known */
    struct map segments;    /* the sizes of System V's, by address */
    VECTOR(struct remapping) remappings;
};

struct mapping_listener {
    struct call_listener listener;
    struct teller teller;
    struct map spaces;        /* by image */
    struct map created_sizes; /* of the segments that were seen to be made, by id */
    struct map asked_sizes;   /* of the others, which may be larger */
};

/* One call, and the process that makes it. */
struct step {
    struct mapping_listener *self;
    struct address_space *space;
    const struct heard_call *heard;
    const uint64_t *arguments;
};

static struct mapping_listener *self_of(const struct call_listener *listener)
{
    return CONTAINER_OF(listener, struct mapping_listener, listener);
}

static struct step step_of(struct call_listener *listener, const struct heard_call *heard)
{
    struct mapping_listener *self = self_of(listener);
    struct address_space *space = map_get_pointer(&self->spaces, (uintptr_t)heard->lane->image);
    if (!space) {
        space = NEW(struct address_space);
        map_put_pointer(&self->spaces, (uintptr_t)heard->lane->image, space);
    }
    return (struct step){self, space, heard, heard->call ? heard->call->arguments : NULL};
}

static void tell(const struct step *step, struct holding_event event)
{
    teller_add(&step->self->teller, &step->space->told, step->heard, step->heard->call->kind->name,
               event);
}

/* False if the thread is in no mremap whose old range is still its own. */
static bool take_remapping(struct address_space *space, const struct strand *strand)
{
    VECTOR_EACH (each, &space->remappings) {
        if (each->strand != strand)
            continue;
        *each = space->remappings.items[--space->remappings.count];
        return true;
    }
    return false;
}

/* Memory that is given out again has left any mremap that had it, and is unmapped first. */
static void tell_of_mapping(const struct step *step, struct holding_event event)
{
    struct address_space *space = step->space;
    for (size_t i = space->remappings.count; i--;) {
        const struct remapping old = space->remappings.items[i];
        if (old.start >= event.place + event.size || event.place >= old.start + old.size)
            continue;
        take_remapping(space, old.strand);
        teller_add(&step->self->teller, &space->told, step->heard, "mremap",
                   (struct holding_event){HEAP_FREE, old.start, .size = old.size});
    }
    tell(step, event);
}

static bool is_valid_unmapping(const uint64_t *arguments)
{
    return arguments[0] % PAGE == 0 && arguments[0] < ADDRESS_LIMIT && arguments[1] &&
           arguments[1] < ADDRESS_LIMIT;
}

static void detach_segment(const struct step *step)
{
    uint64_t size = map_remove(&step->space->segments, step->arguments[0]);
    if (size)
        tell(step, (struct holding_event){HEAP_FREE, step->arguments[0], .size = size});
}

static bool is_mapping_call(uint32_t number)
{
    return number == __NR_mmap || number == __NR_mremap || number == __NR_brk ||
           number == __NR_shmat;
}

static bool is_other_call(uint32_t number)
{
    return number == __NR_munmap || number == __NR_shmdt || number == __NR_shmget ||
           number == __NR_mprotect || number == __NR_pkey_mprotect;
}

static void began(struct call_listener *listener, const struct heard_call *heard)
{
    const uint32_t number = heard->call->number;
    if (number != __NR_munmap && number != __NR_shmdt && number != __NR_mremap)
        return;
    const struct step step = step_of(listener, heard);
    const uint64_t start = step.arguments[0], size = align_up(step.arguments[1], PAGE);
    if (number == __NR_munmap && is_valid_unmapping(step.arguments)) {
        tell(&step, (struct holding_event){HEAP_FREE, start, .size = size});
    } else if (number == __NR_shmdt) {
        detach_segment(&step);
    } else if (number == __NR_mremap && !(step.arguments[3] & MREMAP_DONTUNMAP)) {
        take_remapping(step.space, heard->lane->strand);
        VECTOR_PUSH(&step.space->remappings, (struct remapping){heard->lane->strand, start, size});
    }
}

static void end_mmap(const struct step *step, uint64_t address)
{
    const uint64_t *arguments = step->arguments, flags = arguments[3];
    const unsigned huge_bits = flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK;
    const uint64_t page = !(flags & MAP_HUGETLB) ? PAGE
                          : huge_bits            ? 1ULL << huge_bits
                                                 : USUAL_HUGE_PAGE;
    const char *path =
        flags & MAP_ANONYMOUS ? NULL : descriptors_find(step->heard->descriptors, arguments[4]);
    tell_of_mapping(step, (struct holding_event){HEAP_ALLOCATE, address,
                                                 .size = align_up(arguments[1], page), .path = path,
                                                 .protection = (uint32_t)arguments[2]});
}

static void end_mremap(const struct step *step, uint64_t address, bool has_old_range)
{
    const uint64_t *arguments = step->arguments;
    tell_of_mapping(
        step, (struct holding_event){HEAP_REALLOCATE, address, .size = align_up(arguments[2], PAGE),
                                     .old_place = arguments[0],
                                     .old_size = has_old_range ? align_up(arguments[1], PAGE) : 0});
}

/* brk gives the break as it is now, whether or not that is the one that was asked for. */
static void end_brk(const struct step *step, uint64_t now)
{
    const uint64_t before = align_up(step->space->program_break, PAGE), after = align_up(now, PAGE);
    const uint64_t wanted = step->arguments[0];
    step->space->program_break = now;
    if (!before && wanted == now)
        catalog_warn_of_omission(step->self->teller.setup->catalog,
                                 "the first brk of process %d is left out, since its break before "
                                 "that is not known",
                                 step->heard->lane->strand->pid);
    else if (wanted > now)
        tell(step, (struct holding_event){HEAP_ALLOCATE, .size = wanted - now, .error = ENOMEM});
    else if (before && after > before)
        tell_of_mapping(step, (struct holding_event){HEAP_ALLOCATE, before, .size = after - before,
                                                     .path = "[heap]",
                                                     .protection = PROT_READ | PROT_WRITE});
    else if (after < before)
        tell(step, (struct holding_event){HEAP_FREE, after, .size = before - after});
}

static void end_shmget(const struct step *step, uint64_t id)
{
    const uint64_t *arguments = step->arguments, both = IPC_CREAT | IPC_EXCL;
    const bool is_new = (key_t)arguments[0] == IPC_PRIVATE || (arguments[2] & both) == both;
    if (arguments[1])
        map_put(is_new ? &step->self->created_sizes : &step->self->asked_sizes, id, arguments[1]);
}

/* 0 if it is not known. In another namespace, the id would be that of another segment. */
static uint64_t segment_size(const struct step *step, uint32_t id)
{
    if (map_get(&step->self->created_sizes, id))
        return map_get(&step->self->created_sizes, id);
    struct stat own, theirs;
    struct shmid_ds segment;
    const bool is_elsewhere =
        stat(PROC_PATH(step->heard->lane->strand->pid, "ns/ipc"), &theirs) == 0 &&
        stat(PROC_PATH(getpid(), "ns/ipc"), &own) == 0 && own.st_ino != theirs.st_ino;
    return !is_elsewhere && shmctl((int)id, IPC_STAT, &segment) == 0
               ? segment.shm_segsz
               : map_get(&step->self->asked_sizes, id);
}

static void end_shmat(const struct step *step, uint64_t address)
{
    const uint32_t id = (uint32_t)step->arguments[0];
    const uint64_t size = align_up(segment_size(step, id), PAGE);
    if (!size)
        return catalog_warn_of_omission(step->self->teller.setup->catalog,
                                        "System V segment %u is left out, since its size is not "
                                        "known",
                                        id);
    SCOPED_FREE char *name = text_format("System V segment %u", id);
    const uint32_t protection = PROT_READ | (step->arguments[2] & SHM_RDONLY ? 0 : PROT_WRITE) |
                                (step->arguments[2] & SHM_EXEC ? PROT_EXEC : 0);
    map_put(&step->space->segments, address, size);
    tell_of_mapping(step, (struct holding_event){HEAP_ALLOCATE, address, .size = size, .path = name,
                                                 .protection = protection});
}

static void fail(const struct step *step, int error)
{
    const uint32_t number = step->heard->call->number;
    const uint64_t size = step->arguments[number == __NR_mremap ? 2 : 1];
    /* An mremap that may not move fails whenever its neighbour is in the way. */
    const bool is_trial = number == __NR_mremap && !(step->arguments[3] & MREMAP_MAYMOVE);
    if (is_mapping_call(number) && error == ENOMEM && !is_trial)
        tell(step, (struct holding_event){HEAP_ALLOCATE, .size = number == __NR_shmat ? 0 : size,
                                          .error = error});
    else if (number == __NR_munmap && is_valid_unmapping(step->arguments))
        catalog_warn_of_omission(step->self->teller.setup->catalog,
                                 "a munmap has failed with %s, and its pages count as unmapped",
                                 errno_name(error) ? errno_name(error) : "an error");
}

static void ended(struct call_listener *listener, const struct heard_call *heard)
{
    const uint32_t number = heard->call->number;
    if (!is_mapping_call(number) && !is_other_call(number))
        return;
    const struct step step = step_of(listener, heard);
    const uint64_t result = (uint64_t)heard->call->result;
    const bool has_old_range =
        number == __NR_mremap && take_remapping(step.space, heard->lane->strand);
    if (error_in_result(heard->call->result))
        return fail(&step, error_in_result(heard->call->result));
    switch (number) {
    case __NR_mmap:
        return end_mmap(&step, result);
    case __NR_mremap:
        return end_mremap(&step, result, has_old_range);
    case __NR_brk:
        return end_brk(&step, result);
    case __NR_shmget:
        return end_shmget(&step, result);
    case __NR_shmat:
        return end_shmat(&step, result);
    case __NR_mprotect:
    case __NR_pkey_mprotect:
        return tell(&step, (struct holding_event){HEAP_CHANGE, step.arguments[0],
                                                  .size = align_up(step.arguments[1], PAGE),
                                                  .protection = (uint32_t)step.arguments[2]});
    default:
        return;
    }
}

static void listed(struct call_listener *listener, const struct heard_call *heard,
                   uint64_t program_break)
{
    struct address_space *space = step_of(listener, heard).space;
    if (!space->program_break)
        space->program_break = program_break;
}

static void end_strand(struct call_listener *listener, const struct lane *lane)
{
    struct address_space *space =
        map_get_pointer(&self_of(listener)->spaces, (uintptr_t)lane->image);
    if (space)
        take_remapping(space, lane->strand);
}

static void free_space(struct address_space *space)
{
    map_free(&space->segments);
    VECTOR_FREE(&space->remappings);
    free(space);
}

static void end_image(struct call_listener *listener, const struct image *image)
{
    struct mapping_listener *self = self_of(listener);
    struct address_space *space = map_value_pointer(map_remove(&self->spaces, (uintptr_t)image));
    if (!space)
        return;
    teller_end_process(&self->teller, &space->told);
    free_space(space);
}

/* Descriptors are followed for the names of mapped files. */
static unsigned wants(const struct call_listener *listener, uint32_t number,
                      const struct call_kind *kind)
{
    if (is_mapping_call(number) || is_other_call(number))
        return teller_mode(&self_of(listener)->teller, is_mapping_call(number));
    return kind->effect ? CALL_IS_RECORDED : 0;
}

static void free_listener(struct call_listener *listener)
{
    struct mapping_listener *self = self_of(listener);
    MAP_EACH (entry, &self->spaces)
        free_space(map_value_pointer(entry->value));
    map_free(&self->spaces);
    map_free(&self->created_sizes);
    map_free(&self->asked_sizes);
    teller_free(&self->teller);
    free(self);
}

struct sonde_error *mappings_add_source(const struct run_setup *setup,
                                        struct inner_sources *sources)
{
    if (!setup->selection->mappings)
        return NULL;
    struct teller teller;
    TRY(teller_init(&teller, setup, RESOURCE_MAPPINGS));
    struct mapping_listener *self = NEW(struct mapping_listener);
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
