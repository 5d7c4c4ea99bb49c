# Reports each include that points up the table of layers. The first file is the page with the table.

# The row with the longest name that the path starts with. A CPU's folder counts as src/arch.
function layer(path,    name, best) {
    sub(/^src\/arch\/[^\/]+\//, "src/arch/", path)
    for (name in rows)
        if (index(path, name) == 1 && length(name) > length(best))
            best = name
    return rows[best]
}

function refuse(why) {
    print FILENAME ":" FNR ": " why
    failed = 1
}

NR == FNR {
    if (/^\| `src\//) {
        split($0, columns, "|")
        count = split(columns[2] columns[4], names, "`")
        rows[names[2] "/"] = FNR
        for (i = 4; i < count; i += 2) {
            sub(/\*$/, "", names[i])
            rows["src/arch/" names[i]] = FNR
        }
    }
    next
}

FNR == 1 && !layer(FILENAME) { refuse("this folder is not in the table of docs/architecture.md") }

/^#include "[a-z_]+\// {
    split($0, parts, "\"")
    if (layer("src/" parts[2]) < layer(FILENAME))
        refuse(parts[2] " is above this file in the table of docs/architecture.md")
    else if (FILENAME ~ /^src\/cli\// && parts[2] !~ /^(cli|base)\//)
        refuse("a command uses the public headers, not " parts[2])
}

END { exit failed }
