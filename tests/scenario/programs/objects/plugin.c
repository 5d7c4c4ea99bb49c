/* A plugin whose work is done by a static function, called NAME. BALLAST makes its file larger. */
#ifdef BALLAST
const char ballast[BALLAST] = {1};
#endif

__attribute__((noinline)) static void NAME(void)
{
    for (volatile long i = 0; i < 10000000; i++)
        continue;
}

int plugin_run(void)
{
    NAME();
    return 1;
}
