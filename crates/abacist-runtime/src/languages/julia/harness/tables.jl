# A user's tables, each as a named tuple of columns.

const CELL = r"(?:\"([^\"]*+(?:\"\"[^\"]*+)*+)\"|([^,\n]*+))[,\n]"

function load_tables(scope::Module, tables::Vector{String}, source::String, loads_all::Bool)
    for table in tables
        name, types... = String.(split(table))
        loads_all || occursin(name, source) || continue
        names, columns = columns_of(read("../$name.csv", String), types)
        Core.eval(scope, Expr(:(=), Symbol(name), QuoteNode(NamedTuple{Tuple(names)}(Tuple(columns)))))
    end
end

"The host wrote the text, so it has none of CSV's oddities."
function columns_of(text::String, types::Vector{String})
    cells = String[found[1] === nothing ? found[2] : replace(found[1], "\"\"" => "\"") for found in eachmatch(CELL, text)]
    width = length(types)
    columns = Any[column_of(cells[width+index:width:end], types[index]) for index in 1:width]
    return Symbol.(cells[1:width]), columns
end

function column_of(cells::Vector{String}, kind::String)
    kind == "integer" && return typed(Int, cells)
    kind in ("decimal", "number") && return typed(Float64, cells)
    kind == "boolean" && return typed(Bool, cells)
    kind == "date" && return typed(Dates.Date, cells)
    # Julia's times end at milliseconds.
    kind == "datetime" && return typed(Dates.DateTime, String[first(cell, 23) for cell in cells])
    return typed(String, cells)
end

function typed(::Type{T}, cells::Vector{String}) where {T}
    value(cell) = T === String ? cell : parse(T, cell)
    any(isempty, cells) || return T[value(cell) for cell in cells]
    return Union{Missing,T}[isempty(cell) ? missing : value(cell) for cell in cells]
end
