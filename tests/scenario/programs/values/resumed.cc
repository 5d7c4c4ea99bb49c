// A coroutine and a method that is reached through a thunk: each is more than one function.
#include <coroutine>

struct Numbers {
    struct promise_type {
        Numbers get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        std::suspend_always yield_value(int)
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<promise_type> handle;
};

Numbers count_to(int last)
{
    for (int i = 0; i < last; i++)
        co_yield i; /* yield */
}

struct First {
    virtual void first()
    {
    }
};

struct Second {
    virtual int second()
    {
        return 0;
    }
};

struct Both : First, Second {
    // clang-format off
    int second() override { return 1; } /* method */
    // clang-format on
};

int main()
{
    for (Numbers numbers = count_to(7); !numbers.handle.done();)
        numbers.handle.resume();
    Both both;
    Second *volatile second = &both;
    return second->second() - 1;
}
