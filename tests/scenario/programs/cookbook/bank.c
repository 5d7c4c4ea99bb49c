/* The cookbook's patient with threads. Three tellers keep waiting for an audit of one account. */
#include <pthread.h>
#include <unistd.h>

#include "check.h"

struct account {
    long balance;
    pthread_mutex_t lock;
} accounts[2] = {{0, PTHREAD_MUTEX_INITIALIZER}, {0, PTHREAD_MUTEX_INITIALIZER}};

static _Atomic int is_open = 1;

TRACED void deposit(struct account *account)
{
    pthread_mutex_lock(&account->lock);
    account->balance++;
    pthread_mutex_unlock(&account->lock);
}

TRACED void audit(struct account *account)
{
    pthread_mutex_lock(&account->lock);
    usleep(10000);
    pthread_mutex_unlock(&account->lock);
}

static void *teller(void *unused)
{
    for (int i = 0; is_open; i++) {
        deposit(&accounts[i % 2]);
        usleep(100);
    }
    return unused;
}

int main(void)
{
    pthread_t tellers[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&tellers[i], NULL, teller, NULL);
    for (int i = 0; i < 10; i++) {
        usleep(5000);
        audit(&accounts[1]);
    }
    is_open = 0;
    for (int i = 0; i < 3; i++)
        pthread_join(tellers[i], NULL);
    return 0;
}
