/* Stands in for a kernel or a module. Nothing runs it. */
long served;

void _text(void)
{
}

long SERVE(long request)
{
    return served += request;
}
