#include "lang/symbols.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "lang/builtins.h"

enum { N_BUCKETS = 1 << 14 };

leap_symbol *leap_symbols_get(leap_symbols *table, const char *name)
{
    leap_symbol **link = &table->buckets[XXH32(name, strlen(name), 0) % N_BUCKETS];
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next_in_bucket;
    if (!*link) {
        *link = LEAP_NEW(table->arena, leap_symbol, 1);
        (*link)->name = name;
        LEAP_APPEND(table->arena, table->symbols, table->n_symbols, *link);
    }
    return *link;
}

static int word_length(const char *words)
{
    return (int)strcspn(words, " ");
}

static const char *next_word(const char *words)
{
    const char *space = strchr(words, ' ');
    return space ? space + 1 : NULL;
}

leap_symbols leap_symbols_start(leap_arena *arena)
{
    leap_symbols table = {.arena = arena, .buckets = LEAP_NEW(arena, leap_symbol *, N_BUCKETS)};
    for (const leap_builtin_family *family = leap_builtin_families(); family->stems; family++) {
        for (const char *stem = family->stems; stem; stem = next_word(stem)) {
            for (const char *suffix = family->suffixes; suffix; suffix = next_word(suffix)) {
                leap_symbol *symbol =
                    leap_symbols_get(&table, leap_arena_format(arena, "%.*s%.*s", word_length(stem),
                                                               stem, word_length(suffix), suffix));
                symbol->is_function = true;
                LEAP_APPEND(arena, symbol->unread, symbol->n_unread, family->signatures);
            }
        }
    }
    return table;
}

leap_overloads *leap_symbol_overloads(const leap_symbols *table, leap_symbol *symbol)
{
    for (int i = 0; i < symbol->n_unread; i++)
        leap_signatures_read(table->arena, symbol->unread[i], &symbol->overloads);
    symbol->n_unread = 0;
    return &symbol->overloads;
}
