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

"A cell's text, or nothing if it is null."
const Cell = Union{Nothing,String}

"The host wrote the text, so it has none of CSV's oddities."
function columns_of(text::String, types::Vector{String})
    unquoted(found) = found[1] !== nothing ? replace(found[1], "\"\"" => "\"") : isempty(found[2]) ? nothing : String(found[2])
    cells = Cell[unquoted(found) for found in eachmatch(CELL, text)]
    width = length(types)
    columns = Any[column_of(cells[width+index:width:end], types[index]) for index in 1:width]
    return Symbol.(cells[1:width]), columns
end

function column_of(cells::Vector{Cell}, kind::String)
    kind == "raw_text" && return typed(String, identity, cells)
    kind == "bytes" && return typed(Vector{UInt8}, hex2bytes, cells)
    # In the other types an empty cell is null, in quotes too.
    replace!(cells, "" => nothing)
    kind == "integer" && return parse_all(Int, cells)
    kind == "wide_integer" && return parse_all(BigInt, cells)
    kind in ("decimal", "number") && return parse_all(Float64, cells)
    kind == "boolean" && return parse_all(Bool, cells)
    kind == "date" && return parse_all(Dates.Date, cells)
    # Julia's times end at milliseconds.
    kind == "datetime" && return typed(Dates.DateTime, cell -> parse(Dates.DateTime, first(cell, 23)), cells)
    kind == "duration" && return typed(Dates.Microsecond, duration_of, cells)
    kind == "time" && return typed(Dates.Time, cell -> Dates.Time(0) + duration_of(cell), cells)
    return typed(String, identity, cells)
end

"From a text such as `-27:30:00.5`."
function duration_of(cell::String)
    hours, minutes, seconds = split(lstrip(cell, '-'), ':')
    micros = (parse(Int, hours) * 60 + parse(Int, minutes)) * 60_000_000 + round(Int, parse(Float64, seconds) * 1e6)
    return Dates.Microsecond(startswith(cell, '-') ? -micros : micros)
end

parse_all(::Type{T}, cells::Vector{Cell}) where {T} = typed(T, cell -> parse(T, cell), cells)

function typed(::Type{T}, value::Function, cells::Vector{Cell}) where {T}
    any(isnothing, cells) || return T[value(cell) for cell in cells]
    return Union{Missing,T}[cell === nothing ? missing : value(cell) for cell in cells]
end
