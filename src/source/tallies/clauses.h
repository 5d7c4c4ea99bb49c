/* Writes the script that adds up the chosen tasks. */
#ifndef SOURCE_TALLIES_CLAUSES_H
#define SOURCE_TALLIES_CLAUSES_H

#include "source/tallies/task.h"

/* What the kernel's own count of the hits that it kept from a clause means. */
enum clause_role {
    CLAUSE_OF_SCOPE,
    CLAUSE_OF_EVENT,     /* they are lost */
    CLAUSE_OF_KPROBE,    /* they were in any task, and so may be none of the target's */
    CLAUSE_WITH_WITNESS, /* nothing, since a note has those of the target */
};

struct clause_start {
    size_t offset;
    enum clause_role role;
};

struct tally_script {
    struct buffer text;
    VECTOR(struct clause_start) clauses; /* all those of the scope count as one */
};

void clauses_write(const tally_tasks *tasks, const struct target *target, struct tally_script *out);

#endif
