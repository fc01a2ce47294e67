// The strict policy's check. It gives the model quick, precise feedback, and guards nothing.

using System;
using System.Collections.Generic;
using System.Linq;
using System.Management.Automation;
using System.Management.Automation.Language;
using System.Management.Automation.Runspaces;
using System.Text.RegularExpressions;
using static Abacist.Channel;
using static Abacist.Policy;

namespace Abacist;

internal sealed class Check(ScriptBlockAst tree, List<string> allowed, List<string> lifted, Runspace runspace)
{
    private const double AbsurdCount = 1e9;

    private readonly List<string> findings = new();
    private readonly List<Ast> nodes = tree.FindAll(_ => true, true).ToList();
    private bool isBlocked;

    /// <summary>Tells the host what it finds.</summary>
    public bool Passes()
    {
        foreach (var node in nodes)
        {
            switch (node)
            {
                case CommandAst command: Command(command); break;
                case InvokeMemberExpressionAst call: Method(call); break;
                case TypeExpressionAst type: Type(type.TypeName.FullName, type); break;
                case ConvertExpressionAst cast: Type(cast.Type.TypeName.FullName, cast); break;
                case FileRedirectionAst redirection: Write(redirection.Location); break;
                case UsingStatementAst { Name.Value: var name } use when !Has(allowed, name):
                    Note(use.UsingStatementKind == UsingStatementKind.Namespace ? TypeRule(name) : "import", name, use);
                    break;
                case BinaryExpressionAst { Operator: TokenKind.DotDot } range: Allocation(range.Right); break;
                case LoopStatementAst loop when IsEndless(loop): Note("endless_loop", "", loop); break;
            }
        }
        if (findings.Count > 0)
        {
            Send("noted", Json(findings));
        }
        return !isBlocked;
    }

    private void Note(string rule, string subject, Ast node)
    {
        if (rule != null && !lifted.Contains(rule))
        {
            isBlocked |= rule is not ("endless_loop" or "allocation");
            findings.Add($"{{\"rule\":\"{rule}\",\"subject\":{Json(subject)},\"line\":{node.Extent.StartLineNumber}}}");
        }
    }

    private static bool Has(IEnumerable<string> names, string name) => names.Contains(name, StringComparer.OrdinalIgnoreCase);

    private void Command(CommandAst command)
    {
        var (called, arguments) = (command.CommandElements[0], command.CommandElements.Skip(1).ToList());
        if (command.GetCommandName() is not string name)
        {
            Note(IsScriptBlock(called) ? null : "unquoted", called.Extent.Text, command);
            return;
        }
        if (Has(nodes.OfType<FunctionDefinitionAst>().Select(function => function.Name), name))
        {
            return;
        }
        var commands = runspace.SessionStateProxy.InvokeCommand;
        name = Has(AllowedCommands, name) ? name : commands.GetCommand(name, CommandTypes.Alias)?.Definition ?? name;
        // Running the program reports a missing one better.
        var onlyLoads = Regex.IsMatch(command.Extent.Text, @"(?i)^Add-Type +-AssemblyName +['""]?System\.[\w.]+['""]?$");
        if (!onlyLoads && !Has(AllowedCommands, name) && !Has(allowed, name) && (name.Contains('/') || commands.GetCommand(name, CommandTypes.All) != null))
        {
            Note(CommandRule(name), name, command);
        }
        if (Has(["New-Object"], name) && arguments.OfType<StringConstantExpressionAst>().FirstOrDefault() is { } type)
        {
            Type(type.Value, type);
            arguments.ForEach(size => Allocation(type.Value.EndsWith("[]") ? size : null));
        }
        if (Has(Writers, name))
        {
            Write(PathOf(arguments, Has(["Copy-Item", "Move-Item"], name)));
        }
    }

    private static Ast PathOf(List<CommandElementAst> arguments, bool isSecond)
    {
        string[] names = isSecond ? ["Destination"] : ["Path", "FilePath", "LiteralPath"];
        var named = arguments.FindIndex(argument => argument is CommandParameterAst parameter && Has(names, parameter.ParameterName));
        var placed = arguments.Where((argument, at) => argument is not CommandParameterAst && (at == 0 || arguments[at - 1] is not CommandParameterAst));
        return named >= 0 ? arguments.ElementAtOrDefault(named + 1) : isSecond ? placed.LastOrDefault() : placed.FirstOrDefault();
    }

    /// <summary>A block that is written out, or a variable that is set to one or declared as one.</summary>
    private bool IsScriptBlock(Ast called) =>
        called is ScriptBlockExpressionAst || called is VariableExpressionAst && nodes.Any(node => node switch
        {
            AssignmentStatementAst { Right: CommandExpressionAst { Expression: ScriptBlockExpressionAst } } set => Has([called.Extent.Text], set.Left.Extent.Text),
            ParameterAst parameter => (parameter.StaticType == typeof(ScriptBlock) || parameter.StaticType == typeof(object) && parameter.Parent is FunctionDefinitionAst) && Has([called.Extent.Text], parameter.Name.Extent.Text),
            _ => false,
        });

    private void Method(InvokeMemberExpressionAst call)
    {
        var type = (call.Expression as TypeExpressionAst)?.TypeName.FullName ?? "";
        var name = call.Member.Extent.Text;
        if (Has(Evaluators, name) || Has(["Create"], name) && Regex.IsMatch(type, "(?i)(scriptblock|powershell)$"))
        {
            Note("eval", name, call);
        }
        if (Regex.IsMatch($"{type} {name}", @"(?i)IO\.(File|Directory) (Write|Append|Create|Delete|OpenWrite)|StreamWriter new"))
        {
            Write(call.Arguments?.FirstOrDefault());
        }
        Allocation(type.EndsWith("[]") ? call.Arguments?.FirstOrDefault() : null);
    }

    private void Type(string name, Ast node) => Note(TypeRule(name), name, node);

    private void Write(Ast target)
    {
        if (target is StringConstantExpressionAst { Value: var path } && Regex.IsMatch(path, Outside))
        {
            Note("write", path, target);
        }
    }

    private void Allocation(Ast size)
    {
        if (size is ConstantExpressionAst { Value: int or long or double } count && Convert.ToDouble(count.Value) >= AbsurdCount)
        {
            Note("allocation", count.Value.ToString(), size);
        }
    }

    private static bool IsEndless(LoopStatementAst loop)
    {
        var isAlways = loop is ForStatementAst { Condition: null } || loop is not (ForEachStatementAst or DoUntilStatementAst) && Has(["$true", "1"], loop.Condition.Extent.Text);
        return isAlways && loop.Body.Find(node => Leaves(node, loop), true) == null;
    }

    private static bool Leaves(Ast node, LoopStatementAst loop)
    {
        if (node is not BreakStatementAst { Label: null })
        {
            return node is ReturnStatementAst or ExitStatementAst or ThrowStatementAst or BreakStatementAst;
        }
        while (node is not LabeledStatementAst)
        {
            node = node.Parent;
        }
        return node == loop;
    }
}
