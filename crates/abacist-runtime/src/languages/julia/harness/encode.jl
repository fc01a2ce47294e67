# Describes a Julia value as the tree that the host reads (`Datum` in abacist-types).
#
# Nothing here is specialised on the value's type: each new type would be a compile pause.

const DEEPEST = 32
const MOST_ITEMS = 1_000_000
const Collection = Union{AbstractArray,AbstractSet,Tuple,Pair,Base.Generator,Base.ValueIterator}

struct NotAValue <: Exception
    what::String
end

tagged(kind::String, text::String) = "{\"$kind\":$(json(text))}"

Base.@nospecializeinfer function encode(@nospecialize(value), depth::Int=0)::String
    depth > DEEPEST && throw(NotAValue("a structure more than $DEEPEST levels deep"))
    (value === nothing || value === missing) && return "\"null\""
    value isa Bool && return "{\"boolean\":$value}"
    value isa Number && return from_number(value)
    value isa Union{AbstractString,AbstractChar,Symbol,Enum} && return tagged("text", text_of(value))
    value isa AbstractDict && return from_entries(entries_of(value), depth)
    if value isa AbstractMatrix
        return from_items(Any[items_of(row) for row in items_of(eachrow(value))], depth)
    end
    value isa AbstractSet && return from_items(sorted!(items_of(value)), depth)
    value isa Collection && return from_items(items_of(value), depth)
    home = parentmodule(typeof(value))
    if nameof(home) === :Dates
        is_date = nameof(typeof(value)) in (:Date, :DateTime)
        return tagged(is_date ? "date" : "text", String(chopsuffix(text_of(value), "T00:00:00")))
    end
    if value isa NamedTuple || home === Main && !(value isa Function)
        return from_entries(fields_of(value), depth)
    end
    throw(NotAValue("an object of type $(nameof(typeof(value)))"))
end

Base.@nospecializeinfer text_of(@nospecialize(value)) = String(string(value))::String

Base.@nospecializeinfer function from_number(@nospecialize(number))::String
    number isa Integer && return tagged("integer", text_of(number))
    if number isa Rational && isfinite(number)
        isinteger(number) && return from_number(numerator(number))
        return expression("$(numerator(number))/$(denominator(number))", Float64(number))
    end
    if number isa Complex
        isfinite(number) || return from_number(abs(number))
        return expression(text_of(number), iszero(imag(number)) ? Float64(real(number)) : NaN)
    end
    if number isa BigFloat && isfinite(number) && (iszero(number) || abs(exponent(number)) < 4000)
        is_exact = isinteger(number) && (iszero(number) || exponent(number) < precision(number))
        return is_exact ? from_number(BigInt(number)) : tagged("decimal", without_exponent(text_of(number)))
    end
    number isa Real || throw(NotAValue("an object of type $(nameof(typeof(number)))"))
    # Widening would add digits that a short float never had.
    digits = number isa Union{Float16,Float32} ? text_of(number) : text_of(Float64(number))
    return tagged("number", digits)
end

"`-1.25e+03` is `-1250`."
function without_exponent(text::String)
    parts = match(r"^(-?)(\d)\.(\d+)e(.*)$", text)
    parts === nothing && return text
    digits, point = rstrip(parts[2] * parts[3], '0'), parse(Int, parts[4]) + 1
    point <= 0 && return "$(parts[1])0.$('0'^-point)$digits"
    point >= length(digits) && return parts[1] * rpad(digits, point, '0')
    return "$(parts[1])$(digits[1:point]).$(digits[point+1:end])"
end

function expression(text::String, nearest::Float64)
    approximate = isfinite(nearest) ? string(nearest) : "null"
    return "{\"expression\":{\"text\":$(json(text)),\"approximate\":$approximate}}"
end

Base.@nospecializeinfer function items_of(@nospecialize(collection))
    items = Any[]
    for item in collection
        length(items) < MOST_ITEMS || throw(NotAValue("a collection of more than $MOST_ITEMS items"))
        push!(items, item)
    end
    return items
end

sorted!(items::Vector{Any}) = sort!(items; by=all(item -> item isa Real, items) ? identity : text_of)

"A `Dict` has no order of its own, so its keys are sorted."
Base.@nospecializeinfer function entries_of(@nospecialize(dictionary))
    return Pair{String,Any}[text_of(key) => dictionary[key] for key in sorted!(items_of(keys(dictionary)))]
end

function from_items(items::Vector{Any}, depth::Int)
    return "{\"list\":$(json(String[encode(item, depth + 1) for item in items]))}"
end

function from_entries(entries::Vector{Pair{String,Any}}, depth::Int)
    spelled = String["[$(json(key)),$(encode(item, depth + 1))]" for (key, item) in entries]
    return "{\"map\":$(json(spelled))}"
end

Base.@nospecializeinfer function fields_of(@nospecialize(record))
    fields = Pair{String,Any}[]
    for index in 1:nfields(record)
        push!(fields, text_of(fieldname(typeof(record), index)) => getfield(record, index))
    end
    return fields
end
