/*
 * Work that begins in one function and ends in another. argv[1] chooses what kind, and argv[2] how
 * much. It prints what it has done, as JSON.
 */
#include <pthread.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define KINDS 3
#define THREADS 2

static const char *const kinds[KINDS] = {"read", "write", "erase"};
static long amount;
static int next_ticket;
static void *volatile kept;

TRACED void begin(const char *kind, int id)
{
    BARRIER();
}

TRACED void end(int status, int id)
{
    BARRIER();
}

TRACED void step(int size)
{
    BARRIER();
}

TRACED int take_ticket(void)
{
    return next_ticket;
}

TRACED void serve_ticket(int ticket)
{
    BARRIER();
}

TRACED void give_back(int ticket)
{
    BARRIER();
}

/* A span begins in one of these calls and ends in the other, so it nests with neither. */
TRACED void open_job(int id)
{
    begin(kinds[id % KINDS], id);
    BARRIER();
}

TRACED void close_job(int id)
{
    end(id % 5 ? 0 : -1, id);
    BARRIER();
}

TRACED void job(int id)
{
    open_job(id);
    for (int i = 0; i <= id % KINDS; i++)
        step(10);
    close_job(id);
    step(1000);
    BARRIER();
}

static void *do_jobs(void *unused)
{
    for (int id = 0; id < amount; id++)
        job(id);
    return unused;
}

static void jobs(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, do_jobs, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    long counts[KINDS] = {0}, failed = 0;
    for (int id = 0; id < amount; id++) {
        counts[id % KINDS] += THREADS;
        failed += id % 5 ? 0 : THREADS;
    }
    printf("{\"jobs\": {\"read\": %ld, \"write\": %ld, \"erase\": %ld}, \"failed\": %ld,\n"
           " \"steps\": {\"read\": %ld, \"write\": %ld, \"erase\": %ld}}\n",
           counts[0], counts[1], counts[2], failed, counts[0], 2 * counts[1], 3 * counts[2]);
}

TRACED void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    BARRIER();
}

/* Among plain pairs, now and then some that nest, and an end too many. */
static void nested(void)
{
    long begun = 0, strays = 0;
    for (int id = 0; id < amount; id++) {
        int depth = id % 1000 ? 1 : 3;
        for (int i = 0; i < depth; i++, begun++)
            begin(kinds[0], id);
        for (int i = 0; i < depth; i++)
            end(0, id);
        if (id % 1500 == 0) {
            end(0, id);
            strays++;
        }
    }
    descend(4);
    begin(kinds[1], 0);
    printf("{\"ended\": %ld, \"strays\": %ld, \"unfinished\": 1}\n", begun, strays);
}

static int ticket(int value)
{
    next_ticket = value;
    return take_ticket();
}

/* In an order that is neither that of their taking, nor its reverse. */
static void *give_all_back(void *unused)
{
    for (int i = 0; i < amount; i++) {
        int number = i * 7 % (int)amount - 20;
        if (number != -1) {
            serve_ticket(number);
            give_back(number);
        }
    }
    return unused;
}

/* The tickets go from -20 up, and -1 is a failure. */
static void tickets(void)
{
    for (int i = 0; i < amount; i++)
        ticket(i - 20);
    step(1);
    pthread_t other;
    CHECK(pthread_create(&other, NULL, give_all_back, NULL) == 0);
    CHECK(pthread_join(other, NULL) == 0);
    serve_ticket(7777);
    give_back(7777);
    ticket(5000);
    give_back(ticket(5000));
    printf("{\"ended\": %ld, \"unmatched_ends\": 1, \"unfinished\": 1, \"failed_starts\": 1, "
           "\"reused_keys\": 1}\n",
           amount);
}

static void *leave_open(void *unused)
{
    begin("thread", 1);
    return unused;
}

/* A span is left open by a thread, across a fork, and at an exec. */
static void lives(char *program)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, leave_open, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    begin("fork", 2);
    if (fork() == 0) {
        end(0, 2);
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
    end(0, 2);
    begin("exec", 3);
    execl(program, program, "after_exec", "0", NULL);
}

static void flood(void)
{
    for (int id = 0; id < amount; id++)
        begin(kinds[0], id);
    end(0, (int)amount - 1);
}

static void queries(void)
{
    char text[100];
    for (int id = 0; id < amount; id++) {
        if (id % 4)
            sprintf(text, "SELECT a FROM t1 WHERE id IN (%d, %d) AND b = 'x%d'", id, -id, id);
        else
            sprintf(text, "/users/%d/files/%08x", id, id * 2654435761U);
        DTRACE_PROBE1(desk, query__start, text);
        DTRACE_PROBE(desk, query__done);
    }
    printf("{\"SELECT a FROM t1 WHERE id IN (?) AND b = ?\": %ld, \"/users/?/files/?\": %ld}\n",
           amount - (amount + 3) / 4, (amount + 3) / 4);
}

/* Only the block of 300 bytes is allocated in the span and never freed. */
static void blocks(void)
{
    void *before = kept = malloc(100);
    begin(kinds[0], 0);
    free(before);
    void *inside = kept = malloc(200);
    kept = malloc(300);
    end(0, 0);
    free(inside);
    kept = malloc(400);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    amount = atol(argv[2]);
    const struct {
        const char *name;
        void (*work)(void);
    } modes[] = {{"jobs", jobs},   {"nested", nested},   {"tickets", tickets},
                 {"flood", flood}, {"queries", queries}, {"blocks", blocks}};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            modes[i].work();
    if (strcmp(argv[1], "lives") == 0)
        lives(argv[0]);
    if (strcmp(argv[1], "after_exec") == 0)
        end(0, 3);
    return 0;
}
