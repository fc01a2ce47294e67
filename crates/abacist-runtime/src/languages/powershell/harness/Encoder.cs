// Describes a PowerShell value as the tree that the host reads (`Datum` in abacist-types).

using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Management.Automation;
using System.Numerics;
using static Abacist.Channel;

namespace Abacist;

internal sealed class NotAValueException(string what) : Exception(what);

internal static class Encoder
{
    private const int Deepest = 32;
    private const int MostItems = 1_000_000;

    public static object Unwrap(object value) =>
        ReferenceEquals(value, System.Management.Automation.Internal.AutomationNull.Value) ? null
        : value is PSObject wrapped && wrapped.BaseObject is not PSCustomObject ? wrapped.BaseObject : value;

    public static string Tagged(string kind, object text) =>
        $"{{\"{kind}\":{Json(Convert.ToString(text, CultureInfo.InvariantCulture))}}}";

    public static string Encode(object given, int depth = 0)
    {
        var value = Unwrap(given);
        if (depth > Deepest)
        {
            throw new NotAValueException($"a structure more than {Deepest} levels deep");
        }
        return Scalar(value) ?? value switch
        {
            ScriptBlock or Delegate or Type => throw new NotAValueException($"a {value.GetType().Name}"),
            IDictionary entries => FromDictionary(entries, depth),
            IEnumerable items => FromItems(items, depth),
            _ => Map(Properties(given).Select(field => (field.Name, Encode(field.Value, depth + 1)))),
        };
    }

    private static string Scalar(object value) => value switch
    {
        null or DBNull => "\"null\"",
        bool truth => truth ? "{\"boolean\":true}" : "{\"boolean\":false}",
        int or long or short or byte or uint or ulong or ushort or sbyte or BigInteger => Tagged("integer", value),
        double number when Rounding.IsARoundedInteger(number) => throw Rounding.Error(number),
        double or float => Tagged("number", value),
        decimal => Tagged("decimal", value),
        DateTime time => Tagged("date", time.ToString(time == time.Date ? "yyyy-MM-dd" : "yyyy-MM-ddTHH:mm:ss.FFFFFF")),
        DateOnly or DateTimeOffset => Tagged("date", ((IFormattable)value).ToString("O", null)),
        string or Enum or ValueType and not DictionaryEntry or Version or Uri or System.Text.StringBuilder => Tagged("text", value),
        _ => null,
    };

    /// <summary>A hashtable has no order of its own, so its keys are sorted.</summary>
    private static string FromDictionary(IDictionary entries, int depth)
    {
        var keys = entries.Keys.Cast<object>();
        keys = entries is Hashtable ? keys.OrderBy(key => key.ToString(), StringComparer.Ordinal) : keys;
        return Map(keys.Select(key => (key.ToString(), Encode(entries[key], depth + 1))));
    }

    private static string Map(IEnumerable<(string Name, string Datum)> entries) =>
        $"{{\"map\":{Json(entries.Select(entry => $"[{Json(entry.Name)},{entry.Datum}]"))}}}";

    /// <summary>Objects with the same properties are a table.</summary>
    private static string FromItems(IEnumerable collection, int depth)
    {
        var items = collection.Cast<object>().Take(MostItems + 1).ToList();
        if (items.Count > MostItems)
        {
            throw new NotAValueException($"a collection of more than {MostItems} items");
        }
        if (items.Count > 0 && items.Select(Unwrap).All(item => Scalar(item) == null && item is not IEnumerable))
        {
            var rows = items.ConvertAll(Properties);
            var names = rows[0].ConvertAll(field => Json(field.Name));
            if (rows.All(row => row.Select(field => Json(field.Name)).SequenceEqual(names)))
            {
                var cells = rows.Select(row => Json(row.Select(field => Encode(field.Value, depth + 2))));
                return $"{{\"table\":{{\"columns\":{Json(names)},\"rows\":{Json(cells)}}}}}";
            }
        }
        return $"{{\"list\":{Json(items.Select(item => Encode(item, depth + 1)))}}}";
    }

    /// <summary>An object of .NET's own leads to all the others, so what it holds is given as text.</summary>
    private static List<(string Name, object Value)> Properties(object value)
    {
        var record = PSObject.AsPSObject(value);
        var isTheProgramsOwn = record.BaseObject is PSCustomObject || record.BaseObject.GetType().Assembly.IsDynamic;
        object Shown(object field) => isTheProgramsOwn || Scalar(Unwrap(field)) != null ? field : PSObject.AsPSObject(field).ToString();
        var fields = record.Properties.Where(field => field.IsGettable && (isTheProgramsOwn || !field.Name.StartsWith("PS")));
        return fields.Select(field => (field.Name, Shown(field.Value))).ToList();
    }
}
