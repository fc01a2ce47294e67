"""
Arithmetic in which a signed integer that overflows is an error, where Base's wraps in silence.

A program gets these functions under Base's names. Each leaves any other type to Base, so an unsigned
integer still wraps, as a hash needs. `Base.:*(a, b)` wraps too.
"""
module Checked

import LinearAlgebra
using Base: BitSigned, add_sum, mul_prod
using Base.Checked: checked_add, checked_mul, checked_pow, checked_sub

const NAMES = (:+, :-, :*, :^, :abs2, :sum, :prod, :cumsum, :cumprod, :dot)

"Whether this is a signed integer of a fixed size, or an array of them."
can_wrap(value) = value isa BitSigned
can_wrap(array::AbstractArray) = Base.nonmissingtype(eltype(array)) <: BitSigned

as_float(value) = value
as_float(array::AbstractArray) = can_wrap(array) ? float.(array) : array

"""
Calls `f`, and then again with floats in place of its arrays' integers. They round where an integer
wraps, so the two results differ widely only if it did.
"""
function verified(f, arguments...; options...)
    result = f(arguments...; options...)
    can_wrap(result) || return result
    estimate = f(map(as_float, arguments)...; options...)
    is_near(exact, rounded) = ismissing(exact) || abs(Base.:-(rounded, exact)) < typemax(exact)
    all(map(is_near, result, estimate)) && return result
    throw(OverflowError("the result of $f does not fit in $(eltype(result)): use big()"))
end

# These are the module's own functions, and no methods of Base's.
function + end
function - end
function * end
function ^ end

for (name, checked) in ((:+, checked_add), (:-, checked_sub), (:*, checked_mul))
    base = getglobal(Base, name)
    @eval begin
        $name(only) = $base(only)
        @inline function $name(left, right)
            left isa BitSigned && right isa BitSigned && return $checked(promote(left, right)...)
            has_an_array = left isa AbstractArray || right isa AbstractArray
            return has_an_array ? verified($base, left, right) : $base(left, right)
        end
        @inline $name(first, second, third, rest...) = $name($name(first, second), third, rest...)
        # How a reduction starts.
        Base.reduce_empty(::typeof($name), ::Type{T}) where {T} = Base.reduce_empty($base, T)
        Base.reduce_first(::typeof($name), first) = Base.reduce_first($base, first)
        Base.reducedim_init(f, ::typeof($name), array::AbstractArray, dims) = Base.reducedim_init(f, $base, array, dims)
    end
end

@inline function ^(base, exponent)
    base isa BitSigned && exponent isa Base.BitInteger && return checked_pow(base, exponent)
    return base isa AbstractArray ? verified(Base.:^, base, exponent) : Base.:^(base, exponent)
end

"Julia calls this for a literal exponent, which may be negative even for an integer."
@inline function Base.literal_pow(::typeof(^), base, ::Val{exponent}) where {exponent}
    return exponent >= 0 && can_wrap(base) ? base^(exponent + 0) : Base.literal_pow(Base.:^, base, Val(exponent))
end

abs2(value) = value isa BitSigned ? value * value : Base.abs2(value)
cumsum(items; options...) = verified(Base.cumsum, items; options...)
cumprod(items; options...) = verified(Base.cumprod, items; options...)
dot(arguments...) = verified(LinearAlgebra.dot, arguments...)

"As Base's `sum` and `prod` do, this first makes a narrow integer an `Int`."
widened(value) = value isa Union{Int8,Int16,Int32} ? Int(value) : value
add_term(left, right) = left isa Unsigned ? add_sum(left, right) : widened(left) + widened(right)
multiply_factor(left, right) = left isa Unsigned ? mul_prod(left, right) : widened(left) * widened(right)

for (name, step, base_step) in ((:sum, :add_term, add_sum), (:prod, :multiply_factor, mul_prod))
    base = getglobal(Base, name)
    @eval begin
        $name(items; options...) = $name(identity, items; options...)
        function $name(f, items; options...)
            if items isa AbstractArray && (isempty(items) || f === identity && eltype(items) <: AbstractFloat)
                return $base(f, items; options...)
            end
            return mapreduce(f, $step, items; options...)
        end
        Base.reduce_empty(::typeof($step), ::Type{T}) where {T} = Base.reduce_empty($base_step, T)
        Base.reduce_first(::typeof($step), first) = Base.reduce_first($base_step, first)
        Base.reducedim_init(f, ::typeof($step), array::AbstractArray, dims) = Base.reducedim_init(f, $base_step, array, dims)
    end
end

"Base has a formula for this, and does not visit each item."
function sum(range::AbstractRange{<:BitSigned})
    result = Base.sum(range)
    isempty(range) || (big(first(range)) + last(range)) * length(range) == big(result) * 2 ||
        throw(OverflowError("the sum of $range does not fit in $(typeof(result)): use big()"))
    return result
end

end

"Gives a program the checked functions, but for those whose names it defines or imports itself."
function check_overflow(scope::Module, tree::Expr)
    own = Set{Symbol}()
    for (node, _) in walk(tree)
        if node.head in (:function, :(=), :global, :const)
            push!(own, name_of(node.args[1]))
            Meta.isexpr(node.args[1], :tuple) && union!(own, map(name_of, node.args[1].args))
        elseif node.head in (:import, :using)
            union!(own, Symbol[name_of(path) for (path, _) in walk(node)])
        end
    end
    for name in Checked.NAMES
        name in own || isdefined(scope, name) && Base.binding_module(scope, name) === scope ||
            Core.eval(scope, Expr(:const, Expr(:(=), name, getglobal(Checked, name))))
    end
end
