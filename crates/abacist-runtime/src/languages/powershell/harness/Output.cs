// Every statement of a PowerShell program has output. That of the last is the program's value.

using System;
using System.Collections.Generic;
using System.Management.Automation;
using System.Management.Automation.Language;

namespace Abacist;

/// <summary>What the rewritten program tells the harness, through <see cref="Variable"/>.</summary>
public sealed class Output
{
    internal const string Variable = "__abacist__";
    private const int MostCaught = 20;
    private const int ShownItems = 20;
    private const int LongestStep = 1 << 16;

    internal readonly List<string> Caught = new();
    private readonly List<object> kept = new();
    private readonly bool isExpression;
    private readonly bool makesText;
    private readonly bool isEffect;
    private bool isAtLast;
    private bool hasPrintedText;
    private bool isFormatting;

    /// <param name="lastCommand">The command that ends the last statement, if one does.</param>
    internal Output(StatementAst last, CommandAst lastCommand)
    {
        var name = lastCommand?.GetCommandName()?.ToLowerInvariant() ?? "";
        isExpression = last is PipelineAst or ReturnStatementAst && name is not ("write-output" or "write" or "echo");
        makesText = name.StartsWith("convertto-") || name == "out-string";
        var method = (last as PipelineAst)?.GetPureExpression() as InvokeMemberExpressionAst;
        isEffect = name == "new-item" || method is { Static: false } && method.Member.Extent.Text.ToLowerInvariant() is "add" or "append" or "appendline" or "remove";
    }

    public void BeginLast() => isAtLast = true;

    public void KeepStep(int line, string name, object value)
    {
        try
        {
            var datum = Encoder.Encode(Encoder.Unwrap(value) is object[] { Length: > ShownItems } items ? (object[])[.. items[..ShownItems], "…"] : value);
            if (datum.Length < LongestStep)
            {
                Channel.Send("step", $"[{line},{Channel.Json(name)},{datum}]");
            }
        }
        catch (NotAValueException)
        {
            // It has nothing to show.
        }
    }

    public void KeepCaught(ErrorRecord error)
    {
        if (Caught.Count < MostCaught)
        {
            Caught.Add(Errors.Describe(error));
        }
    }

    /// <summary>Returns whether PowerShell should format the item, as it would at a terminal.</summary>
    internal bool Take(PSObject item)
    {
        var value = Encoder.Unwrap(item);
        if (value == null || isAtLast && isEffect)
        {
            return false;
        }
        var isLayout = value.GetType().Namespace == "Microsoft.PowerShell.Commands.Internal.Format";
        hasPrintedText |= isAtLast && (isLayout || value is string && !isExpression);
        if (isAtLast && !hasPrintedText)
        {
            kept.Add(item);
            if (isExpression)
            {
                return false;
            }
        }
        if (!isFormatting && value is (string or int or long or double or decimal or bool))
        {
            // To load the formatter takes longer than most programs do.
            Console.Out.WriteLine(value.ToString());
            return false;
        }
        // It holds a table back, so what follows must wait behind that.
        isFormatting = true;
        PSStyle.Instance.OutputRendering = OutputRendering.PlainText;
        return true;
    }

    /// <summary>With null, the host reads what was printed.</summary>
    internal string Value()
    {
        if (hasPrintedText || kept.Count == 0)
        {
            return null;
        }
        try
        {
            return makesText ? Encoder.Tagged("printed", string.Join('\n', kept)) : Encoder.Encode(kept.Count == 1 ? kept[0] : kept);
        }
        catch (NotAValueException)
        {
            return null;
        }
    }
}

/// <summary>Stands between the program and `Out-Default`.</summary>
[Cmdlet(VerbsCommon.Watch, "Output")]
public sealed class WatchOutputCommand : Cmdlet
{
    [Parameter(ValueFromPipeline = true)]
    public PSObject Item { get; set; }

    [Parameter]
    public Output Output { get; set; }

    protected override void ProcessRecord()
    {
        if (Output.Take(Item))
        {
            WriteObject(Item);
        }
    }
}
