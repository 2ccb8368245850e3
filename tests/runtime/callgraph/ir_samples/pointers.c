typedef int (*action)(int);
static int one(int x) { return x; }
static int two(int x) { return x; }
static int three(int x) { return x; }
static int cast(long x) { return 0; }
struct codec { char id; action read, write; };
struct codec padded[] = {{1, one, two}, {2, (action)cast}};
struct outer { short id; struct codec inner; action last; } nested = {1, {2, 0, one}, three};
int reads(struct codec *codec) { return codec->read(1); }
int writes(struct codec *codec) { return codec->write(2); }
int ends(struct outer *outer) {
    return outer->last(3) + two(4);
}
