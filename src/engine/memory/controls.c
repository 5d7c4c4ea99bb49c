#include "engine/memory/controls.h"

#include "base/thread.h"

#include <linux/futex.h>
#include <semaphore.h>
#include <sys/syscall.h>

/* The kernel reads only so far along a thread's list, so later ones have idle threads to hold them.
 */
struct warden {
    struct robust_list_head head;
    pid_t tid;
    size_t count;
    pthread_t thread;
    sem_t ready, dismissal;
};

static void take_up_post(struct warden *warden)
{
    warden->tid = gettid();
    warden->head.list.next = &warden->head.list;
    warden->head.futex_offset = sizeof(void *) + CONTROL_OWNER;
    syscall(SYS_set_robust_list, &warden->head, sizeof warden->head);
}

static void *stand_by(void *data)
{
    struct warden *warden = data;
    take_up_post(warden);
    sem_post(&warden->ready);
    TEMP_FAILURE_RETRY(sem_wait(&warden->dismissal));
    return NULL;
}

void controls_begin(struct controls *controls, struct catalog *catalog)
{
    controls->catalog = catalog;
    VECTOR_PUSH(&controls->wardens, NEW(struct warden));
    take_up_post(controls->wardens.items[0]);
}

void controls_end(struct controls *controls)
{
    syscall(SYS_set_robust_list, NULL, sizeof(struct robust_list_head));
    VECTOR_EACH (warden, &controls->wardens) {
        if (warden != controls->wardens.items) {
            sem_post(&(*warden)->dismissal);
            pthread_join((*warden)->thread, NULL);
        }
        free(*warden);
    }
    VECTOR_FREE(&controls->wardens);
    VECTOR_FREE(&controls->slabs);
    bell_cancel(&controls->bell);
}

static struct warden *warden_with_room(struct controls *controls)
{
    VECTOR_EACH (warden, &controls->wardens)
        if ((*warden)->count < ROBUST_LIST_LIMIT)
            return *warden;
    SCOPED_FREE struct warden *warden = NEW(struct warden);
    sem_init(&warden->ready, false, 0);
    sem_init(&warden->dismissal, false, 0);
    struct sonde_error *error = thread_start(&warden->thread, stand_by, warden);
    if (error) {
        catalog_warn(controls->catalog, "some programs will hang if sonde is killed: %s",
                     sonde_error_message(error));
        sonde_error_free(error);
        return controls->wardens.items[0];
    }
    TEMP_FAILURE_RETRY(sem_wait(&warden->ready));
    VECTOR_PUSH(&controls->wardens, warden);
    return TAKE(warden);
}

void controls_add(struct controls *controls, struct slab *slab)
{
    struct warden *warden = warden_with_room(controls);
    slab_control(slab)->owner = (uint32_t)warden->tid;
    *slab_robust_link(slab) = warden->head.list.next;
    __atomic_store_n(&warden->head.list.next, (struct robust_list *)slab_robust_link(slab),
                     __ATOMIC_RELEASE);
    warden->count++;
    VECTOR_PUSH(&controls->slabs, slab);
    bell_cancel(&controls->bell);
}

static void relieve(struct warden *warden, const struct slab *slab)
{
    struct robust_list *head = &warden->head.list;
    for (struct robust_list *link = head; link->next != head; link = link->next)
        if (link->next == (struct robust_list *)slab_robust_link(slab)) {
            link->next = link->next->next;
            warden->count--;
            return;
        }
}

void controls_remove(struct controls *controls, struct slab *slab)
{
    bell_cancel(&controls->bell);
    slab_control(slab)->owner = CONTROL_OWNER_GONE;
    VECTOR_EACH (warden, &controls->wardens)
        relieve(*warden, slab);
    VECTOR_EACH (control, &controls->slabs)
        if (*control == slab) {
            *control = controls->slabs.items[--controls->slabs.count];
            break;
        }
}
