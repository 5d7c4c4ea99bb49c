// A template that calls itself with other arguments, all on one line, and two overloads.
#include <unistd.h>

template <int Depth> int descend()
{
    if constexpr (Depth > 0)
        return descend<Depth - 1>();
    return usleep(1000);
}

static int pick(int value)
{
    return value;
}

static int pick(double value)
{
    return static_cast<int>(value);
}

int main()
{
    return descend<3>() + pick(0) + pick(0.0);
}
